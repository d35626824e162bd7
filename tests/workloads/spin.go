// spin FILE: writes a CPU profile of itself.
package main

import (
	"os"
	"runtime/pprof"
)

var sink uint64

func mix(x uint64) uint64 { return x*6364136223846793005 + x>>7 }

//go:noinline
func spin(rounds int) {
	for i := 0; i < rounds; i++ {
		sink = mix(sink + uint64(i))
	}
}

//go:noinline
func heavy(depth int) {
	if depth > 0 {
		heavy(depth - 1)
	}
	spin(50_000_000)
}

//go:noinline
func light() { spin(50_000_000) }

func main() {
	file, err := os.Create(os.Args[1])
	if err != nil || pprof.StartCPUProfile(file) != nil {
		os.Exit(1)
	}
	heavy(2)
	light()
	pprof.StopCPUProfile()
}
