//! Runs a program to its end, then goes back to the last change of a variable and says who made it.
//!
//! ```text
//! cargo run -p strata --example last_writer -- PROGRAM EXPRESSION
//! ```

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [program, expression] = &arguments[..] else {
        return Err("usage: last_writer PROGRAM EXPRESSION".into());
    };

    let mut session = strata::Options::new(program).open()?;
    println!("{}", session.execute("continue")?);
    let last = session.integer(expression)?;

    session.execute(&format!("watch {expression}"))?;
    session.execute("reverse-continue")?;
    let (before, tick) = (session.integer(expression)?, session.position().tick);
    if before == last {
        println!("{expression} was {last:#x} all along");
    } else {
        println!("{expression} went from {before:#x} to {last:#x} at tick {tick}, in");
        println!("{}", session.execute("backtrace")?);
    }
    Ok(())
}
