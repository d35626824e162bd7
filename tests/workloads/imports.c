/* Calls into the C library, and builds without its headers. */
int getpid(void);
int raise(int number);
int getppid(void);

__attribute__((noinline)) int ends_in_a_call(int number)
{
    return raise(number - 1);
}

int main(void)
{
    return ends_in_a_call(getpid() != getppid());
}
