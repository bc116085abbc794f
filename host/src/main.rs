fn main() -> std::process::ExitCode {
    codecell::main()
}
