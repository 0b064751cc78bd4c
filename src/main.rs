use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(wirex::cli::main(std::env::args_os()) as u8)
}
