#include "fleet/login.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <mbedtls/base64.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    FILE_LIMIT = 16 * KIB,
    REMEMBERED_SECRETS = 16,
    TELLING_LENGTH = 8, /* this much of a secret is hidden, as a server may cut or escape it */
    KEY_LENGTH = 16,    /* a user's name this long, without a password, may be a key */
};

struct login {
    char *user;
    char *password;
    char *file;

    pthread_mutex_t lock;
    char *line; /* of a file that can be read only once, such as a pipe */
    char *secrets[REMEMBERED_SECRETS];
    size_t secret_count;
};

static void remember(struct login *login, const char *secret)
{
    bool is_new = *secret;

    pthread_mutex_lock(&login->lock);
    for (size_t i = 0; i < REMEMBERED_SECRETS && login->secrets[i]; i++)
        is_new = is_new && strcmp(login->secrets[i], secret) != 0;
    if (is_new) {
        char **slot = &login->secrets[login->secret_count++ % REMEMBERED_SECRETS];

        free(*slot);
        *slot = xstrdup(secret);
    }
    pthread_mutex_unlock(&login->lock);
}

/* As it is, as in a URL, and as in a quoted string. */
static void remember_spellings(struct login *login, const char *secret)
{
    SCOPED_BUFFER(encoded);
    SCOPED_BUFFER(escaped);

    buffer_append_url_text(&encoded, secret);
    for (const char *at = secret; *at; at++)
        buffer_printf(&escaped, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    remember(login, secret);
    remember(login, buffer_string(&encoded));
    remember(login, buffer_string(&escaped));
}

static void append_basic(struct login *login, const char *user, const char *password,
                         struct buffer *headers)
{
    SCOPED_FREE char *pair = xasprintf("%s:%s", user, password);
    size_t room = strlen(pair) * 2 + 4, length;
    SCOPED_FREE char *digits = xmalloc(room);

    mbedtls_base64_encode((uint8_t *)digits, room, &length, (uint8_t *)pair, strlen(pair));
    remember(login, digits);
    remember_spellings(login, !*password && strlen(user) >= KEY_LENGTH ? user : password);
    buffer_printf(headers, "Authorization: Basic %s\r\n", digits);
}

static struct error *malformed(const char *path, const char *flaw)
{
    return error_hint(error_new("the credentials file %s %s", path, flaw),
                      "it must have one line: USER:PASSWORD, or a token");
}

static struct error *read_line(const char *path, char **line, bool *is_regular)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    SCOPED_BUFFER(content);
    struct stat status;

    /* Without errno's number, which senders would take for the store's verdict on a batch. */
    if (fd < 0 || fstat(fd, &status) != 0 || !fd_read_all(fd, FILE_LIMIT, &content))
        return error_numbered(0, error_system(errno, "cannot read the credentials file %s", path));
    *is_regular = S_ISREG(status.st_mode);

    char *text = buffer_string(&content);
    char *end = text + content.size;

    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    text += strspn(text, " \t\r\n");
    while (end > text && end[-1] && strchr(" \t\r\n", end[-1]))
        *--end = '\0';
    if (text == end)
        return malformed(path, "is empty");
    for (const char *at = text; at < end; at++)
        if ((unsigned char)*at < ' ')
            return malformed(path, strchr(text, '\n') ? "has several lines" : "is not plain text");
    *line = xstrdup(text);
    return NULL;
}

static void append_from_line(struct login *login, char *line, struct buffer *headers)
{
    const char *user = login->user;
    char *colon = strchr(line, ':');
    bool is_marked = strncasecmp(line, "Bearer ", strlen("Bearer ")) == 0;

    if (user) {
        bool repeats_user = colon == line + strlen(user) && text_starts_with(line, user);

        append_basic(login, user, repeats_user ? colon + 1 : line, headers);
    } else if (colon && !is_marked) {
        *colon = '\0';
        append_basic(login, line, colon + 1, headers);
    } else {
        line += is_marked ? strlen("Bearer ") : 0;
        remember_spellings(login, line);
        buffer_printf(headers, "Authorization: Bearer %s\r\n", line);
    }
}

struct error *login_append_header(struct login *login, struct buffer *headers)
{
    SCOPED_FREE char *line = login->line ? xstrdup(login->line) : NULL;

    if (!line && login->file)
        TRY(read_line(login->file, &line, &(bool){false}));
    if (line)
        append_from_line(login, line, headers);
    else if (login->user)
        append_basic(login, login->user, login->password ? login->password : "", headers);
    return NULL;
}

static char *copy_if_any(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

struct error *login_open(const char *user, const char *password, const char *file,
                         struct login **opened)
{
    SCOPED_FREE char *line = NULL;
    bool is_regular = true;

    if (password && file)
        return error_hint(error_usage("there is a password in the URL, and a credentials file"),
                          "take the password out of the URL");
    if (file)
        TRY(read_line(file, &line, &is_regular));

    struct login *login = xcalloc(1, sizeof(*login));

    login->user = copy_if_any(user);
    login->password = copy_if_any(password);
    login->file = copy_if_any(file);
    login->line = is_regular ? NULL : TAKE(line);
    pthread_mutex_init(&login->lock, NULL);
    *opened = login;
    return NULL;
}

void login_close(struct login *login)
{
    if (!login)
        return;
    for (size_t i = 0; i < REMEMBERED_SECRETS; i++)
        free(login->secrets[i]);
    pthread_mutex_destroy(&login->lock);
    free(login->user);
    free(login->password);
    free(login->file);
    free(login->line);
    free(login);
}

/* How many bytes at the start of `text` give a secret away. */
static size_t telling_length(const struct login *login, const char *text)
{
    size_t longest = 0, available = strnlen(text, TELLING_LENGTH);

    for (size_t i = 0; i < REMEMBERED_SECRETS && login->secrets[i]; i++) {
        const char *secret = login->secrets[i];
        size_t length = strnlen(secret, TELLING_LENGTH);

        if (length > longest && length <= available && memmem(secret, strlen(secret), text, length))
            longest = length;
    }
    return longest;
}

void login_append_hidden(struct login *login, const char *text, struct buffer *out)
{
    const char *hidden_end = text;

    pthread_mutex_lock(&login->lock);
    for (const char *at = text; *at; at++) {
        size_t length = telling_length(login, at);

        if (at >= hidden_end && length)
            buffer_append_string(out, "***");
        else if (at >= hidden_end)
            buffer_append_byte(out, (uint8_t)*at);
        if (at + length > hidden_end)
            hidden_end = at + length;
    }
    pthread_mutex_unlock(&login->lock);
}
