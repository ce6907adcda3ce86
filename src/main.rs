fn main() -> std::process::ExitCode {
    dreamcheck::cli::main()
}
