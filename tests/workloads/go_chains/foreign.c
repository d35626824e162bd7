void calledBack(void);

static volatile unsigned long c_sink;

__attribute__((noinline)) void c_inner(int calls_back)
{
    if (calls_back)
        calledBack();
    for (int i = 0; i < (calls_back ? 1 : 1000000); i++)
        c_sink++;
}

__attribute__((noinline)) void c_outer(int calls_back)
{
    c_inner(calls_back);
    c_sink++;
}
