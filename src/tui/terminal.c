#include "tui/terminal.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, no cursor, no wrapping, and every mouse event in the SGR form. */
static const char ENTER[] = "\033[?1049h\033[?25l\033[?7l\033[?1000h\033[?1003h\033[?1006h";
static const char LEAVE[] = "\033[m\033[?1006l\033[?1003l\033[?1000l\033[?7h\033[?25h\033[?1049l";

static const int WATCHED[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH};
static const int FATAL[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS, SIGTRAP};

/* A signal handler has no other way to reach this. */
static struct {
    int fd;
    struct termios modes;
    char stack[64 * KIB]; /* in case the crash is an overflow of the usual one */
} original;

static void leave(void)
{
    fd_write_all(STDOUT_FILENO, LEAVE, sizeof(LEAVE) - 1);
    tcsetattr(original.fd, TCSAFLUSH, &original.modes);
}

static void leave_and_die(int number)
{
    leave();
    raise(number);
}

static void enter(struct terminal *terminal)
{
    struct termios modes = original.modes;

    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    modes.c_iflag &= ~(tcflag_t)(IXON | ICRNL);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    tcsetattr(terminal->input_fd, TCSANOW, &modes);
    fd_write_all(STDOUT_FILENO, ENTER, sizeof(ENTER) - 1);
}

static void measure(struct terminal *terminal)
{
    struct winsize size = {0};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    terminal->width = size.ws_col ? size.ws_col : 80;
    terminal->height = size.ws_row ? size.ws_row : 24;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

static enum colour_depth find_depth(void)
{
    const char *kind = variable("TERM");

    if (*variable("NO_COLOR") || strncmp(kind, "vt", 2) == 0 || strstr(kind, "-mono"))
        return COLOURS_NONE;
    if (strcmp(variable("COLORTERM"), "truecolor") == 0 ||
        strcmp(variable("COLORTERM"), "24bit") == 0 || strstr(kind, "direct") ||
        strstr(kind, "kitty") || strstr(kind, "alacritty") || strstr(kind, "ghostty") ||
        strstr(kind, "foot") || strstr(kind, "wezterm"))
        return COLOURS_TRUE;
    return strstr(kind, "256") ? COLOURS_256 : COLOURS_16;
}

/* Standard input may be the recording. */
static int open_keyboard(void)
{
    return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

bool terminal_is_available(void)
{
    SCOPED_FD keyboard = open_keyboard();

    return keyboard >= 0 && isatty(STDOUT_FILENO) && strcmp(variable("TERM"), "dumb") != 0;
}

static void set_fatal_handlers(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_ONSTACK};

    for (size_t i = 0; i < COUNT_OF(FATAL); i++)
        sigaction(FATAL[i], &action, NULL);
}

struct error *terminal_open(struct terminal *terminal)
{
    SCOPED_FD keyboard = open_keyboard();
    sigset_t signals;

    if (keyboard < 0 || tcgetattr(keyboard, &original.modes) != 0)
        return error_system(errno, "cannot use the terminal");
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(WATCHED); i++)
        sigaddset(&signals, WATCHED[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    terminal->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (terminal->signal_fd < 0)
        return error_system(errno, "cannot watch for signals");
    terminal->input_fd = original.fd = fd_take(&keyboard);
    terminal->depth = find_depth();
    terminal->is_utf8 = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    sigaltstack(&(stack_t){.ss_sp = original.stack, .ss_size = sizeof(original.stack)}, NULL);
    set_fatal_handlers(leave_and_die);
    measure(terminal);
    enter(terminal);
    return NULL;
}

void terminal_close(struct terminal *terminal)
{
    leave();
    set_fatal_handlers(SIG_DFL);
    fd_close(&terminal->input_fd);
    fd_close(&terminal->signal_fd);
}

static void suspend(void)
{
    sigset_t stop;

    leave();
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

bool terminal_handle_signals(struct terminal *terminal)
{
    for (struct signalfd_siginfo info;
         read(terminal->signal_fd, &info, sizeof(info)) == sizeof(info);) {
        if (info.ssi_signo == SIGTSTP)
            suspend();
        else if (info.ssi_signo != SIGWINCH && info.ssi_signo != SIGCONT)
            return false;
        if (info.ssi_signo != SIGWINCH)
            enter(terminal);
    }
    measure(terminal);
    return true;
}

void terminal_copy(const char *text)
{
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    SCOPED_BUFFER(request);
    size_t length = strlen(text);

    buffer_append_string(&request, "\033]52;c;");
    for (size_t at = 0; at < length; at += 3) {
        uint32_t bits = 0;

        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (at + i < length ? (uint8_t)text[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            buffer_append_byte(&request,
                               at + i <= length ? DIGITS[bits >> (18 - 6 * i) & 63] : '=');
    }
    buffer_append_byte(&request, '\a');
    fd_write_all(STDOUT_FILENO, request.data, request.size);
}
