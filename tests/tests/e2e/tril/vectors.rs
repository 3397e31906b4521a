//! OMR's vector opcodes.

use super::method;
use super::omr::gives;
use strata_tests::{Scratch, strata};

/// A method of two arrays. In `tree`, A and B are their vectors, and `@` is the type.
fn of_two(result: &str, ty: &str, tree: &str) -> String {
    let tree =
        tree.replace("(A)", "(vloadi@ (aload parm=0))").replace("(B)", "(vloadi@ (aload parm=1))");
    method(result, "Address, Address", &format!("(block {})", tree.replace('@', ty)))
}

#[test]
fn lanes_are_computed_apart_and_then_reduced() {
    let sum =
        |ty, stem| of_two("Int32", ty, &format!("(ireturn (vreductionAdd@ (v{stem}@ (A) (B))))"));
    gives(&sum("Vector128Int32", "max"), &[("i32[1,-2,30,4],i32[0,-5,7,100]", "129")]);
    // Counts are taken modulo the lane's width: 320 + 2 + 1 + 0.
    gives(&sum("Vector64Int16", "shl"), &[("i16[5,1,1,0],i16[70,1,16,3]", "323")]);
    gives(&sum("Vector64Int16", "rol"), &[("i16[28672,9,0,0],i16[4,-3,0,0]", "8200")]);
}

#[test]
fn a_multiply_add_rounds_once() {
    let tree = "(lreturn (dbits2l (vreductionMax@ (vfma@ (A) (A) (B)))))";
    // (2^27 + 1)^2 - (2^54 + 2^28) is 1, which a rounded product would lose.
    let arguments = "f64[134217729,0],f64[-18014398777917440,0]";
    gives(&of_two("Int64", "Vector128Double", tree), &[(arguments, &1f64.to_bits().to_string())]);
}

#[test]
fn masks_come_from_comparisons_and_choose_lanes() {
    let (less, arrays) = ("(vcmplt@ (A) (B))", "i32[5,1,2,9],i32[0,3,4,9]");
    for (opcode, result) in
        [("ToLongBits", "6"), ("TrueCount", "2"), ("FirstTrue", "1"), ("LastTrue", "2")]
    {
        let tree = format!("(lreturn (m{opcode}Mask128Int32 {less}))");
        gives(&of_two("Int64", "Vector128Int32", &tree), &[(arrays, result)]);
    }
    let blend = format!("(ireturn (vreductionAdd@ (vblend@ (A) (B) {less})))");
    gives(&of_two("Int32", "Vector128Int32", &blend), &[(arrays, "21")]);
}

#[test]
fn every_lane_is_loaded_before_any_is_stored() {
    let trees = "(vstore@ temp=v (A)) (vstorei@ offset=4 (aload parm=0) (A))
        (ireturn (isub (iloadi offset=16 (aload parm=0)) (vreductionMin@ (vload@ temp=v))))";
    gives(&of_two("Int32", "Vector128Int32", trees), &[("i32[1,2,3,40,0],i32[0]", "39")]);
}

#[test]
fn a_vector_of_the_wrong_type_is_refused() {
    let scratch = Scratch::new();
    for (tree, why) in [
        ("(vaddVector128Float (A) (B)) (return)", "needs a child that is Vector128Float"),
        ("(vsqrt@ (A)) (return)", "is not defined on Int32"),
        ("(vadd@ (A)) (return)", "takes 2 children, but has 1"),
        ("(ineg (A)) (return)", "takes no vector"),
        ("(vexpandbits@ (A) (B)) (return)", "is not supported"),
    ] {
        let file = scratch.write("f.tril", of_two("NoType", "Vector128Int32", tree));
        strata!["compile", file].run().exits(2).complains(why);
    }
}
