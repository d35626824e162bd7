/* What identities and streams share. Only they know that TLS is mbedTLS, 2.28 or 3. */
#pragma once

#include "net/tls.h"

#include <mbedtls/ssl.h>
#include <pthread.h>

struct tls_identity {
    mbedtls_ssl_config config;
    mbedtls_x509_crt certificates;
    mbedtls_pk_context key;
    bool is_secret;
    /* Held for each step of a handshake, as using a key changes what it has cached. */
    pthread_mutex_t lock;
};

/* Appends ": " and the text of an mbedTLS status. */
struct error *tls_failure(int status, const char *action) RETURNS_ERROR;
