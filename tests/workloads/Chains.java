// Known call chains in Java: java Chains MILLISECONDS. Each burns that much CPU time, between the
// checkpoints "ready" and "done". The second is compiled only when the first is over.
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Chains {
    static long sink;

    static long leaf(int n) {
        long sum = 0;
        for (int i = 0; i < n; i++) sum = sum * 31 + i;
        return sum;
    }

    static long early() {
        return leaf(20000) + 1;
    }

    static long late() {
        return leaf(20000) + 2;
    }

    static void checkpoint(String name) throws IOException {
        System.out.println(name);
        System.in.read();
    }

    public static void main(String[] arguments) throws IOException {
        long span = Long.parseLong(arguments[0]) * 1000000;
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        checkpoint("ready");
        long start = clock.getCurrentThreadCpuTime();
        while (clock.getCurrentThreadCpuTime() - start < span) sink += early();
        while (clock.getCurrentThreadCpuTime() - start < 2 * span) sink += late();
        checkpoint("done");
    }
}
