/* Runs on the build machine, and prints its C library's words for errors and signals, for
 * glibc_names.c. x86-64 and aarch64 number them alike. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    printf("#include \"glibc_tables.h\"\nconst struct naming glibc_errors[] = {\n");
    for (int number = 0; number <= EHWPOISON; number++) {
        if (strerrorname_np(number))
            printf("[%d] = {\"%s\", \"%s\"},\n", number, strerrorname_np(number),
                   strerrordesc_np(number));
    }
    printf("};\nconst struct naming glibc_signals[] = {\n");
    for (int number = 0; number < NSIG; number++) {
        if (sigabbrev_np(number))
            printf("{\"%s\", \"%s\"},\n", sigabbrev_np(number), strsignal(number));
        else
            printf("{0, \"%s\"},\n", strsignal(number));
    }
    printf("};\nconst unsigned glibc_error_count = %d, glibc_signal_count = %d;\n", EHWPOISON + 1,
           NSIG);
    return 0;
}
