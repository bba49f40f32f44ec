#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| runnermux::fuzzing::terraform(text));
