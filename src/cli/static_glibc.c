/* Linked only into static programs, which must not load the name services of whichever glibc a
 * machine has. These are the ones that are built in. */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_name_services(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
    __nss_configure_lookup("services", "files");
    __nss_configure_lookup("hosts", "files dns");
}
