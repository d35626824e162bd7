package main

// void c_outer(int calls_back);
import "C"

func init() {
	modes["c"] = callC
	modes["callback"] = callBack
}

//go:noinline
func callC() {
	C.c_outer(0)
}

//go:noinline
func callBack() {
	C.c_outer(1)
}

//export calledBack
func calledBack() {
	sink += descend(50) // which moves the stack under C
	outer()
}
