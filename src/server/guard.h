/* Who may ask: the Host and Origin checks, and the login. docs/security.md has the model. */
#pragma once

#include "server/http_head.h"
#include "server/response.h"

enum {
    GUARD_DIGEST_SIZE = 32,
    GUARD_BUCKET_COUNT = 1024,
};

struct guard {
    bool checks_host;
    const char *public_host; /* one more name that passes, or NULL */
    bool requires_login;
    bool is_encrypted;
    uint16_t port; /* names the cookie, since a browser sends one to every port of a host */
    uint8_t token_digest[GUARD_DIGEST_SIZE];
    char *cookie;
    /* By the hash of an address: when its wrong guesses will have been paid for. */
    uint64_t debt_until_ns[GUARD_BUCKET_COUNT];
};

struct error *guard_require_login(struct guard *guard, const char *token) MUST_CHECK;
void guard_deinit(struct guard *guard);

struct error *guard_check_host(const struct guard *guard, const struct http_head *head) MUST_CHECK;
struct error *guard_check_origin(const struct guard *guard,
                                 const struct http_head *head) MUST_CHECK;

enum verdict {
    VERDICT_ALLOWED,
    VERDICT_REFUSED,
    VERDICT_LATER, /* `peer` has guessed too often: ask again shortly */
};

enum verdict guard_check_token(struct guard *guard, const char *peer, const char *token);
/* By its cookie or its Authorization header. */
enum verdict guard_check_request(struct guard *guard, const char *peer,
                                 const struct http_head *head);
void guard_give_cookie(const struct guard *guard, struct response *response);
