// A static program that loads a shared object of the host's gets a second, different C library with
// it, and may crash. So nothing here is ever loaded.
#include <nss.h>

#include <initializer_list>
#include <string_view>

extern "C" {

// Only their addresses are taken, so their true types do not matter.
#define VERB(name) void name();
#include "verbs.inc"
#undef VERB

/// libibverbs and its drivers are linked in. The linker sends dlopen and dlsym here.
void* __wrap_dlopen(const char* file, int) {
  static char libibverbs;
  return std::string_view{file}.starts_with("libibverbs.so") ? &libibverbs : nullptr;
}

void* __wrap_dlsym(void*, [[maybe_unused]] const char* symbol) {
#define VERB(name) \
  if (symbol == std::string_view{#name}) return reinterpret_cast<void*>(name);
#include "verbs.inc"
#undef VERB
  return nullptr;
}
}

/// Names in a capture filter are looked up only by the services that are built into the C library,
/// whatever the host's nsswitch.conf adds.
[[gnu::constructor]] static void use_built_in_name_services() {
  __nss_configure_lookup("hosts", "files dns");
  for (const char* database : {"ethers", "group", "networks", "passwd", "protocols", "services"})
    __nss_configure_lookup(database, "files");
}
