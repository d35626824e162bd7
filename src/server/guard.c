#include "server/guard.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"

#include <arpa/inet.h>
#include <mbedtls/md.h>
#include <stdio.h>
#include <strings.h>

#define COOKIE_NAME "hotline_%u"

enum {
    FREE_GUESS_COUNT = 10
};

static const uint64_t GUESS_COST_NS = 250 * NS_PER_MS;

static bool digest_of(const char *text, uint8_t digest[GUARD_DIGEST_SIZE])
{
    return mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), (const uint8_t *)text,
                      strlen(text), digest) == 0;
}

/* Takes the same time wherever they differ. */
static bool are_same_secret(const void *a, const void *b, size_t size)
{
    volatile uint8_t difference = 0;

    for (size_t i = 0; i < size; i++)
        difference |= ((const uint8_t *)a)[i] ^ ((const uint8_t *)b)[i];
    return difference == 0;
}

struct error *guard_require_login(struct guard *guard, const char *token)
{
    guard->requires_login = true;
    if (!digest_of(token, guard->token_digest))
        return error_new("cannot hash the login token");
    return random_token(&guard->cookie);
}

void guard_deinit(struct guard *guard)
{
    free(guard->cookie);
}

/* What precedes the port, for the caller to free. Empty when the rest is no port. */
static char *host_name_of(const char *authority)
{
    const char *bracket = authority[0] == '[' ? strchr(authority, ']') : NULL;
    const char *port = strchrnul(bracket ? bracket : authority, ':');

    if (*port && port[1 + strspn(port + 1, "0123456789")])
        return xstrdup("");
    return xasprintf("%.*s", (int)(port - authority), authority);
}

static bool is_public_host(const struct guard *guard, const char *name)
{
    return guard->public_host && strcasecmp(name, guard->public_host) == 0;
}

/* Any port will do, since a tunnel may have another than ours. */
struct error *guard_check_host(const struct guard *guard, const struct http_head *head)
{
    const char *host = http_header(head, "Host");
    SCOPED_FREE char *name = host_name_of(host ? host : "localhost");
    struct in_addr address;

    if (!guard->checks_host || is_public_host(guard, name) || strcasecmp(name, "localhost") == 0 ||
        strcmp(name, "[::1]") == 0 ||
        (inet_pton(AF_INET, name, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET))
        return NULL;
    return error_hint(error_new("this server does not answer to the name '%.100s'", host),
                      "use localhost, or start it with --public-host NAME");
}

/* Either scheme will do, since a proxy may have taken off the TLS. */
static bool is_own_origin(const struct guard *guard, const char *origin, const char *host)
{
    const char *authority = strstr(origin, "://");

    if (!authority)
        return false;
    authority += strlen("://");

    SCOPED_FREE char *name = host_name_of(authority);

    return (host && strcasecmp(authority, host) == 0) ||
           (is_public_host(guard, name) && strcasecmp(authority, name) == 0);
}

struct error *guard_check_origin(const struct guard *guard, const struct http_head *head)
{
    const char *origin = http_header(head, "Origin");

    if (origin && !is_own_origin(guard, origin, http_header(head, "Host")))
        return error_new("a page from %.100s may not use this server", origin);
    /* An image or a script is fetched with no Origin. A link from elsewhere is welcome. */
    if ((http_header_lists(head, "Sec-Fetch-Site", "cross-site") ||
         http_header_lists(head, "Sec-Fetch-Site", "same-site")) &&
        !(strcmp(head->method, "GET") == 0 &&
          http_header_lists(head, "Sec-Fetch-Dest", "document")))
        return error_new("a page from another site may not use this server");
    return NULL;
}

/* While an address is in debt, even a right guess waits: an early answer would tell it from a wrong
 * one. It is never refused for that, so that nobody can be locked out. */
enum verdict guard_check_token(struct guard *guard, const char *peer, const char *token)
{
    const char *port = strrchr(peer, ':');
    uint64_t bucket = hash_bytes(peer, port ? (size_t)(port - peer) : 0, 0) % GUARD_BUCKET_COUNT;
    uint64_t *debt_until_ns = &guard->debt_until_ns[bucket];
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint8_t digest[GUARD_DIGEST_SIZE];

    if (!guard->requires_login)
        return VERDICT_ALLOWED;
    if (*debt_until_ns > now + FREE_GUESS_COUNT * GUESS_COST_NS)
        return VERDICT_LATER;
    if (digest_of(token, digest) && are_same_secret(digest, guard->token_digest, sizeof(digest)))
        return VERDICT_ALLOWED;
    *debt_until_ns = (*debt_until_ns > now ? *debt_until_ns : now) + GUESS_COST_NS;
    return VERDICT_REFUSED;
}

static bool has_cookie(const struct guard *guard, const char *cookies)
{
    SCOPED_FREE char *prefix = xasprintf(COOKIE_NAME "=", guard->port);

    for (const char *at = cookies; at && (at = strstr(at, prefix));) {
        at += strlen(prefix);
        if (strcspn(at, "; ") == strlen(guard->cookie) &&
            are_same_secret(at, guard->cookie, strlen(guard->cookie)))
            return true;
    }
    return false;
}

enum verdict guard_check_request(struct guard *guard, const char *peer,
                                 const struct http_head *head)
{
    static const char SCHEME[] = "Bearer ";
    const char *authorization = http_header(head, "Authorization");

    if (!guard->requires_login || has_cookie(guard, http_header(head, "Cookie")))
        return VERDICT_ALLOWED;
    if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
        return VERDICT_REFUSED;
    authorization += strlen(SCHEME);
    return guard_check_token(guard, peer, authorization + strspn(authorization, " "));
}

void guard_give_cookie(const struct guard *guard, struct response *response)
{
    if (guard->requires_login)
        response_add_header(response, "Set-Cookie",
                            COOKIE_NAME "=%s; Path=/; HttpOnly; SameSite=Strict%s", guard->port,
                            guard->cookie, guard->is_encrypted ? "; Secure" : "");
}
