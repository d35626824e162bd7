// Known call chains in Go: chains MILLISECONDS MODE... Each mode burns that much CPU time, between
// the checkpoints "ready" and "done".
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink uint64
var modes = map[string]func(){"plain": outer, "clock": readClock, "system": readStats, "grow": grow}

//go:noinline
func leaf(n uint64) uint64 {
	return n*n + 1
}

func inlined(n uint64) uint64 {
	return leaf(n) + 3 // calls leaf
}

//go:noinline
func middle(n uint64) uint64 {
	return inlined(n) ^ n // calls inlined
}

// Short calls, so that many samples fall in prologues and in a leaf with no frame.
//
//go:noinline
func outer() {
	for i := uint64(0); i < 1000000; i++ {
		sink += middle(i)
	}
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().Nanosecond())
	}
}

// runtime.Stack does its work through systemstack.
//
//go:noinline
func readStats() {
	var text [4096]byte
	for i := 0; i < 100; i++ {
		sink += uint64(runtime.Stack(text[:], false))
	}
}

//go:noinline
func descend(depth int) uint64 {
	var room [512]uint64
	room[depth] = sink
	if depth == 0 {
		return room[0]
	}
	return descend(depth-1) + room[depth/2]
}

//go:noinline
func growOne(done chan uint64) {
	done <- descend(10)
}

// Each new goroutine outgrows its stack several times.
//
//go:noinline
func grow() {
	done := make(chan uint64)
	for i := 0; i < 100; i++ {
		go growOne(done)
		sink += <-done
	}
}

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

//go:noinline
func checkpoint(name string) {
	os.Stdout.WriteString(name + "\n")
	os.Stdin.Read(make([]byte, 1))
}

func main() {
	milliseconds, _ := strconv.ParseInt(os.Args[1], 10, 64)
	checkpoint("ready")
	for _, mode := range os.Args[2:] {
		for end := cpuMilliseconds() + milliseconds; cpuMilliseconds() < end; {
			modes[mode]()
		}
	}
	checkpoint("done")
}
