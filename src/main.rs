use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

fn run() -> Result<(), Box<dyn Error>> {
    let config = ochre::config::from_command_line(std::env::args_os())?;
    Ok(ochre::server::serve(config)?)
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    // Unlike `eprintln!`, this survives a closed stream.
    let _ = writeln!(io::stderr(), "ochre-server: {error}");
    ExitCode::FAILURE
}
