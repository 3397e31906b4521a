use super::{answer, prints_in_order, rows};
use strata_tests::{Guest, Scratch, debug, strata, tool};

const SHOP: &str = "examples/languages/shop.l1";
const INPUTS: [&str; 2] = ["--inputs", "7,3,0,9,100,2"];

#[test]
fn every_row_holds_in_every_stratum() {
    for row in rows("l1") {
        let file = &row["file"];
        if row["result"] != "ok" {
            let place = format!("{file}:{}:", row["line"]);
            strata!["compile", file]
                .run()
                .exits(2)
                .complains(&format!("error: {}", row["result"]))
                .complains(&place);
            continue;
        }
        let given = ["steps", "inputs"].into_iter().filter(|key| row[*key] != "-");
        let given: Vec<_> = given.map(|key| format!("--{key}={}", row[key])).collect();
        let is_long = row["states"].len() > 4;
        for stratum in
            ["source", "tril", "machine"].into_iter().filter(|own| !is_long || *own != "tril")
        {
            let run = answer(strata!["run", file, "--stratum", stratum].args(&given), 0);
            let outputs: Vec<_> =
                run["outputs"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
            let fields = run["final"].as_object().unwrap().iter();
            let fields: Vec<_> =
                fields.map(|(name, value)| format!("{name}={}", value.as_str().unwrap())).collect();
            assert_eq!(
                [outputs.join(","), fields.join(" ")],
                [row["outputs"].replace('-', ""), row["final"].clone()],
                "{file}"
            );
        }
        let validation = answer(strata!["validate", file].args(&given), 0);
        assert_eq!(
            ["states", "regions"].map(|key| validation[key].to_string()),
            ["states", "regions"].map(|key| row[key].clone())
        );
    }
}

#[test]
fn a_run_needs_exactly_its_inputs() {
    strata!["run", SHOP, "--inputs", "1,2"].run().exits(2).complains("3 steps take 6 inputs");
    strata!["run", "tests/languages/l1/any_steps_long.l1"].run().exits(2).complains("--steps");
    strata!["run", "examples/abs.tril", "--steps", "1"].run().exits(2).complains("only for .l1");
}

#[test]
fn cvc5_checks_the_certificate_whose_size_does_not_depend_on_the_steps() {
    let scratch = Scratch::new();
    let counts = ["3", "1000000000000"].map(|steps| {
        let certificate = scratch.path(&format!("{steps}.smt2"));
        strata!["validate", SHOP, "--steps", steps, "--certificate", certificate].output();
        let answers = tool!["cvc5", certificate].output();
        assert!(answers.lines().all(|line| line == "unsat"), "{answers}");
        answers.lines().count()
    });
    assert!(counts[0] > 10 && counts[0] == counts[1], "{counts:?}");
}

#[test]
fn no_store_or_branch_can_be_dropped_unnoticed() {
    let listing = answer(strata!["compile", SHOP], 0);
    for instruction in listing["instructions"].as_array().unwrap() {
        let patch = format!("+{:x}=nop", instruction["offset"].as_u64().unwrap());
        let text = instruction["text"].as_str().unwrap();
        if text.starts_with("sd ") || text.starts_with('b') {
            let status = strata!["validate", SHOP, "--patch", patch].run().status;
            assert!(status == 1 || status == 3, "{text} gives {status}");
        }
    }
}

#[test]
fn the_object_runs_under_qemu_and_the_stages_are_dumped() {
    let scratch = Scratch::new();
    let object = scratch.path("shop.o");
    let dumped = strata!["compile", SHOP, "--dump-ir", "-o", object].run().success();
    prints_in_order(
        &dumped,
        &["schedule customer -> shop -> show", "queue_push shop_sale_queue", "(method", "0000:"],
    );
    let main = "#include <stdio.h>\nvoid run_main(long *, long *, long *, long);\n\
        int main(void) { long memory[5], in[] = {7, 3, 0, 9, 100, 2}, out[3];\n\
        run_main(memory, in, out, 3); printf(\"%ld %ld\", out[2], memory[0]); }";
    let program = Guest::linux(Guest::text("shop.c", main)).arg(&object).build();
    assert_eq!(tool!["qemu-riscv64", program].output(), "221 14");
}

#[test]
fn a_session_speaks_l1_in_both_directions_and_is_saved() {
    let scratch = Scratch::new();
    let recording = scratch.path("shop.strata");
    let script = format!(
        "break 11; continue; print price * qty; why; descend; descend; descend; descend; stratum source
         delete; watch shop.takings; continue; origin shop.takings; delete; reverse-step; reverse-step; continue; save {}",
        recording.display()
    );
    let strata = ["[l0]", "[tril]", "[machine]", "[sail]", "[source]"];
    let before = ["shop.l1:11: breakpoint 1", "= 21", "source: shop.l1:11", "l0: "];
    let after = ["was 0, is 21", "origin of", "shop.l1:10", "outputs [21, 21, 221]"];
    prints_in_order(
        &debug(SHOP, &script).args(INPUTS).run().success(),
        &[&before[..], &strata, &after].concat(),
    );
    debug(&recording, "goto end; print shop").run().success().prints("{items = 14, takings = 221}");
}
