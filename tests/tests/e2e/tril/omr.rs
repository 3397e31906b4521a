//! The opcodes that are calls, node flags, register hints, narrow returns and statics.

use super::{PATIENT, linked_output, method};
use strata_tests::{Scratch, debug, strata};

/// Both the interpreter and the code must give each result, and the code must be proved.
pub(super) fn gives(text: &str, cases: &[(&str, &str)]) {
    let scratch = Scratch::new();
    let file = scratch.write("f.tril", text);
    for stratum in ["tril", "machine"] {
        for (arguments, result) in cases {
            let printed = strata!["run", file, "--args", arguments, "--stratum", stratum].output();
            assert_eq!(printed.lines().next(), Some(*result), "{text}({arguments}) in {stratum}");
        }
    }
    strata!["validate", file].args(PATIENT).run().success().prints("SAFE");
}

fn on_arrays(result: &str, node: &str) -> String {
    let prefix = if result == "Int64" { 'l' } else { 'i' };
    let children = "address=0 args=[Address, Address] (aload parm=0) (aload parm=1) (lload parm=2)";
    method(
        result,
        "Address, Address, Int64",
        &format!("(block ({prefix}return ({node} {children})))"),
    )
}

#[test]
fn arrays_are_compared_as_unsigned_bytes() {
    let (less, greater, empty) =
        ("u8[4,5,6],u8[4,6,0],3", "u8[4,200],u8[4,100],2", "u8[1],u8[2],0");
    gives(&on_arrays("Int32", "arraycmp"), &[(less, "1"), (greater, "2"), (empty, "0")]);
    gives(&on_arrays("Int32", "arraycmp flags=[14]"), &[(less, "-1"), (greater, "1")]);
    gives(&on_arrays("Int64", "arraycmplen"), &[(less, "1"), ("u8[7,7],u8[7,7],2", "2")]);
}

#[test]
fn bits_are_permuted() {
    let permute = |ty: &str, p: char| {
        let node = format!("({p}bitpermute ({p}load parm=0) (aload parm=1) (iload parm=2))");
        method("Int32", &format!("{ty}, Address, Int32"), &format!("(block (ireturn {node}))"))
    };
    gives(&permute("Int32", 'i'), &[("-2147483644,u8[31,31,2,0,2],5", "23"), ("-1,u8[0],0", "0")]);
    gives(&permute("Int8", 'b'), &[("1,u8[7,6,5,4,3,2,1,0],8", "-128"), ("-1,u8[8,72,0],3", "4")]);
}

#[test]
fn a_flag_makes_every_nan_the_same() {
    let bits = |flags: &str| {
        method(
            "Int32",
            "Int32",
            &format!("(block (ireturn (fbits2i {flags} (ibits2f (iload parm=0)))))"),
        )
    };
    gives(&bits("flags=[15]"), &[("-1", "2143289344"), ("5", "5")]);
    gives(&bits("flags=[2]"), &[("-1", "-1")]);
}

#[test]
fn register_hints_change_no_value_and_belong_under_a_branch() {
    let blocks = "(block (ificmplt target=out (iload id=n parm=0) (iconst 0) (GlRegDeps (PassThrough (@id n)))))
        (block (goto target=last (GlRegDeps (PassThrough (iconst 9)))))
        (block name=out (ireturn (sconst -3))) (block name=last (ireturn (bconst 4))))";
    gives(&method("Int32", "Int32", blocks), &[("-1", "-3"), ("1", "4")]);
    let scratch = Scratch::new();
    for tree in ["(ireturn (iconst 1) (GlRegDeps))", "(GlRegDeps) (ireturn (iconst 1))"] {
        let file = scratch.write("f.tril", method("Int32", "", &format!("(block {tree})")));
        strata!["compile", file].run().exits(2).complains("f.tril:1");
    }
}

#[test]
fn a_static_starts_as_zero_and_is_left_to_the_linker() {
    let listing = "; signature: Int32 f(Int32 amount)\n; static: Int32 balance\nN0 bbstart <entry>\n\
        N5 istore balance\nN4   iadd\nN2     iload balance\nN3     iload amount\n\
        N8 ireturn\nN7   isub\nN6     iload balance\nN2     ==> iload balance\nN1 bbend </entry>\n";
    gives(listing, &[("12", "12")]);
    let scratch = Scratch::new();
    let file = scratch.write("f.tril", listing);
    let main = "#include <stdio.h>\nint balance = 100; int f(int);\n\
        int main(void) { f(5); f(-30); printf(\"%d\", balance); }";
    assert_eq!(linked_output(&file, main), "75");
    debug(&file, "step; print balance").args(["--args", "7"]).run().success().prints("balance = 7");
}
