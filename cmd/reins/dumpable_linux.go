package main

import "golang.org/x/sys/unix"

// hideFromChildren closes this process's environment and memory, which hold the
// API key, to other processes of the same user. Root can still read them.
func hideFromChildren() {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // a sandbox that forbids it is no reason not to run
}
