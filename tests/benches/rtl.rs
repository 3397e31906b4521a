//! The simulator beside Verilator, if it is installed, on the example core.

use strata_tests::bench::{median_run, print_header, print_row, seconds};
use strata_tests::{Scratch, installed, repository, strata, tool};

const RUNS: usize = 3;
const CYCLES: u64 = 50_000_000;

/// `addi a0, a0, 3; sw a0, 64(zero); lw a1, 64(zero); j .-12`
const LOOP: [u32; 4] = [0x0035_0513, 0x04a0_2023, 0x0400_2583, 0xff5f_f06f];

const DRIVER: &str = r#"
#include "Vcore.h"
#include <cstdio>
int main(int, char **arguments) {
    static unsigned memory[1024];
    if (!fread(memory, 4, 1024, fopen(arguments[1], "rb"))) return 1;
    Vcore core;
    for (long cycle = -1, last = atol(arguments[2]); cycle < last; cycle++) {
        core.rst = cycle < 0, core.clk = 0;
        core.i_rdata = memory[core.i_addr / 4 % 1024], core.d_rdata = memory[core.d_addr / 4 % 1024];
        core.eval();
        if (core.d_valid && core.d_wstrb) memory[core.d_addr / 4 % 1024] = core.d_wdata;
        core.clk = 1;
        core.eval();
    }
    printf("%u\n", memory[16]);
}
"#;

fn main() {
    let (scratch, core) = (Scratch::new(), repository("examples/core/core.v"));
    let image = scratch.write("image", LOOP.map(u32::to_le_bytes).concat());
    let ours = |cycles: u64| {
        let session = strata![image, "--load-address", "0", "--rtl", core, "--top", "core"];
        let script = format!("stratum rtl; step {cycles}; print $rtl.regs[11]");
        median_run(&session.args(["--binding", "examples/core/core.toml"]).batch(&script), 0, RUNS)
    };
    let rate =
        |time: std::time::Duration| format!("{:.1}", CYCLES as f64 / time.as_secs_f64() / 1e6);
    print_header(&["The example core", "To the first cycle", "Million cycles a second"]);
    let (first, all) = (ours(1).elapsed, ours(CYCLES));
    print_row(&["strata, with history", &seconds(first), &rate(all.elapsed - first)]);
    if installed("verilator") {
        let build = tool!["verilator", "--cc", "--exe", "--build", "-O3", "-Wno-fatal", core];
        let build = build
            .arg(scratch.write("main.cpp", DRIVER))
            .current_dir(scratch.folder())
            .run()
            .success();
        let run =
            median_run(&tool![scratch.path("obj_dir/Vcore"), image, CYCLES.to_string()], 0, RUNS);
        assert!(all.stdout.ends_with(&run.stdout), "both must compute the same");
        print_row(&["Verilator", &seconds(build.elapsed), &rate(run.elapsed)]);
    }
}
