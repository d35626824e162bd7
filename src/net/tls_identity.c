#include "net/tls_identity.h"

#include "base/file.h"
#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <mbedtls/entropy.h>
#include <mbedtls/error.h>
#include <mbedtls/md.h>
#include <mbedtls/platform_util.h>
#include <mbedtls/version.h>
#include <string.h>
#include <unistd.h>

static const size_t PEM_SIZE_LIMIT = 4 * MIB;
static const char SECRET_NAME[] = "hotline";

/* Ephemeral keys leave a listener nothing to test guesses against. ChaCha20 is quick everywhere. */
static const int SECRET_SUITES[] = {MBEDTLS_TLS_ECDHE_PSK_WITH_CHACHA20_POLY1305_SHA256, 0};
static const int CERTIFICATE_SUITES[] = {
    MBEDTLS_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
    MBEDTLS_TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
    MBEDTLS_TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
    MBEDTLS_TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
    MBEDTLS_TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
    MBEDTLS_TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
    0,
};

static const char *const SYSTEM_AUTHORITIES[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

struct error *tls_failure(int status, const char *action)
{
    char text[160];

    mbedtls_strerror(status, text, sizeof(text));
    return error_new("%s: %s", action, text);
}

/* The kernel's generator has no state of ours for threads to share. */
static int generate(void *context, unsigned char *data, size_t size)
{
    (void)context;
    return failed(random_fill(data, size)) ? MBEDTLS_ERR_ENTROPY_SOURCE_FAILED : 0;
}

/* Version 1.2 is all that mbedTLS 2 has, and in mbedTLS 3 the one that keeps no global state. */
static void choose_version(mbedtls_ssl_config *config)
{
#if MBEDTLS_VERSION_MAJOR >= 3
    mbedtls_ssl_conf_min_tls_version(config, MBEDTLS_SSL_VERSION_TLS1_2);
    mbedtls_ssl_conf_max_tls_version(config, MBEDTLS_SSL_VERSION_TLS1_2);
#else
    mbedtls_ssl_conf_min_version(config, MBEDTLS_SSL_MAJOR_VERSION_3, MBEDTLS_SSL_MINOR_VERSION_3);
#endif
}

static void choose_x25519(mbedtls_ssl_config *config)
{
#if MBEDTLS_VERSION_MAJOR >= 3
    static const uint16_t GROUPS[] = {MBEDTLS_SSL_IANA_TLS_GROUP_X25519, 0};

    mbedtls_ssl_conf_groups(config, GROUPS);
#else
    static const mbedtls_ecp_group_id CURVES[] = {MBEDTLS_ECP_DP_CURVE25519, MBEDTLS_ECP_DP_NONE};

    mbedtls_ssl_conf_curves(config, CURVES);
#endif
}

static void identity_cleanup(struct tls_identity **identity)
{
    tls_identity_free(*identity);
}
#define SCOPED_IDENTITY(name) CLEANUP(identity_cleanup) struct tls_identity *name = NULL

static struct error *identity_new(bool is_server, bool is_secret, struct tls_identity **made)
{
    struct tls_identity *identity = *made = xcalloc(1, sizeof(*identity));
    mbedtls_ssl_config *config = &identity->config;

    identity->is_secret = is_secret;
    pthread_mutex_init(&identity->lock, NULL);
    mbedtls_ssl_config_init(config);
    mbedtls_x509_crt_init(&identity->certificates);
    mbedtls_pk_init(&identity->key);

    /* Any thread makes identities from secrets, and the default preset fills global lists. */
    int status = mbedtls_ssl_config_defaults(
        config, is_server ? MBEDTLS_SSL_IS_SERVER : MBEDTLS_SSL_IS_CLIENT,
        MBEDTLS_SSL_TRANSPORT_STREAM,
        is_secret ? MBEDTLS_SSL_PRESET_SUITEB : MBEDTLS_SSL_PRESET_DEFAULT);

    if (status != 0)
        return tls_failure(status, "cannot set up TLS");
    mbedtls_ssl_conf_rng(config, generate, NULL);
    mbedtls_ssl_conf_ciphersuites(config, is_secret ? SECRET_SUITES : CERTIFICATE_SUITES);
    choose_version(config);
    return NULL;
}

void tls_identity_free(struct tls_identity *identity)
{
    if (!identity)
        return;
    mbedtls_ssl_config_free(&identity->config);
    mbedtls_x509_crt_free(&identity->certificates);
    mbedtls_pk_free(&identity->key);
    pthread_mutex_destroy(&identity->lock);
    free(identity);
}

struct error *tls_identity_from_secret(const char *secret, bool is_server,
                                       struct tls_identity **identity)
{
    SCOPED_IDENTITY(made);
    unsigned char key[32];

    TRY(identity_new(is_server, true, &made));
    choose_x25519(&made->config);

    int status = mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256),
                            (const unsigned char *)secret, strlen(secret), key);

    if (status == 0)
        status = mbedtls_ssl_conf_psk(&made->config, key, sizeof(key),
                                      (const unsigned char *)SECRET_NAME, strlen(SECRET_NAME));
    mbedtls_platform_zeroize(key, sizeof(key));
    if (status != 0)
        return tls_failure(status, "cannot make a key of the pairing code");
    *identity = TAKE(made);
    return NULL;
}

/* mbedTLS wants the terminator of PEM counted. */
static struct error *read_pem(const char *path, struct buffer *text)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || !fd_read_all(fd, PEM_SIZE_LIMIT, text))
        return error_system(errno, "cannot read %s", path);
    buffer_append_byte(text, '\0');
    return NULL;
}

static struct error *load_certificates(struct tls_identity *identity, const char *path,
                                       bool may_skip_some)
{
    SCOPED_BUFFER(text);

    TRY(read_pem(path, &text));

    int status = mbedtls_x509_crt_parse(&identity->certificates, text.data, text.size);

    if (status < 0 || (status > 0 && !may_skip_some))
        return error_hint(error_new("%s holds no certificate that can be used", path),
                          "give a PEM file with RSA or ECDSA certificates");
    return NULL;
}

static struct error *load_key(struct tls_identity *identity, const char *path)
{
    SCOPED_BUFFER(text);

    TRY(read_pem(path, &text));
#if MBEDTLS_VERSION_MAJOR >= 3
    int status =
        mbedtls_pk_parse_key(&identity->key, text.data, text.size, NULL, 0, generate, NULL);
#else
    int status = mbedtls_pk_parse_key(&identity->key, text.data, text.size, NULL, 0);
#endif
    mbedtls_platform_zeroize(text.data, text.size);
    if (status != 0)
        return error_hint(error_new("%s holds no private key that can be used", path),
                          "give a PEM file with an RSA or ECDSA key that has no password");
    return NULL;
}

static bool key_fits_certificate(struct tls_identity *identity)
{
#if MBEDTLS_VERSION_MAJOR >= 3
    return mbedtls_pk_check_pair(&identity->certificates.pk, &identity->key, generate, NULL) == 0;
#else
    return mbedtls_pk_check_pair(&identity->certificates.pk, &identity->key) == 0;
#endif
}

struct error *tls_identity_from_certificate(const char *certificate_path, const char *key_path,
                                            struct tls_identity **identity)
{
    SCOPED_IDENTITY(made);

    TRY(identity_new(true, false, &made));
    TRY(load_certificates(made, certificate_path, false));
    TRY(load_key(made, key_path));
    if (!key_fits_certificate(made))
        return error_new("the key in %s is not that of the first certificate in %s", key_path,
                         certificate_path);

    int status = mbedtls_ssl_conf_own_cert(&made->config, &made->certificates, &made->key);

    if (status != 0)
        return tls_failure(status, "cannot use the certificate");
    *identity = TAKE(made);
    return NULL;
}

static const char *find_system_authorities(void)
{
    const char *chosen = getenv("SSL_CERT_FILE");

    if (chosen && *chosen)
        return chosen;
    for (size_t i = 0; i < COUNT_OF(SYSTEM_AUTHORITIES); i++)
        if (access(SYSTEM_AUTHORITIES[i], R_OK) == 0)
            return SYSTEM_AUTHORITIES[i];
    return NULL;
}

struct error *tls_identity_from_authorities(const char *path, struct tls_identity **identity)
{
    SCOPED_IDENTITY(made);

    path = path ? path : find_system_authorities();
    if (!path)
        return error_hint(error_new("this machine has no list of certificate authorities"),
                          "install ca-certificates, or set SSL_CERT_FILE to a PEM file");
    TRY(identity_new(false, false, &made));
    TRY(load_certificates(made, path, true));
    mbedtls_ssl_conf_ca_chain(&made->config, &made->certificates, NULL);
    mbedtls_ssl_conf_authmode(&made->config, MBEDTLS_SSL_VERIFY_REQUIRED);
    *identity = TAKE(made);
    return NULL;
}
