"""Starting, stopping and killing processes. Every system call that touches one is in here."""
