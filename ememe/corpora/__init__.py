"""One reader per corpus. Nothing outside this package knows a corpus."""
