//go:build !linux

package main

func hideFromChildren() {}
