#include "host_file.h"

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace rdmascope::plugin {
namespace {

/// Add a series here only together with a run of the plugin's tests against it.
bool is_tested_version() {
  int major = 0;
  int minor = 0;
  epan_get_version_number(&major, &minor, nullptr);
  return major == 4 && (minor == 0 || minor == 4 || minor == 6);
}

/// Whether a capture_file at this address would lie wholly among the program's global variables.
bool is_global_of_program(std::uintptr_t address) {
  const auto search = [](dl_phdr_info* program, std::size_t, void* wanted) {
    const std::uintptr_t start = *static_cast<std::uintptr_t*>(wanted);
    for (const auto& segment : std::span{program->dlpi_phdr, program->dlpi_phnum}) {
      const std::uintptr_t offset = start - (program->dlpi_addr + segment.p_vaddr);
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 && offset < segment.p_memsz &&
          segment.p_memsz - offset >= sizeof(capture_file)) {
        return 1;
      }
    }
    // The program comes first, and any result but 0 keeps the search out of its libraries.
    return -1;
  };
  return address % alignof(capture_file) == 0 && dl_iterate_phdr(search, &address) == 1;
}

}  // namespace

const capture_file* gui_file() {
  return static_cast<const capture_file*>(
      plugin_if_get_capture_file([](capture_file* file, void*) -> void* { return file; }, nullptr));
}

// epan's session is opaque. In the tested versions it begins with a pointer to the `provider`
// member of the program's one capture_file, a global. That pointer is followed only if it leads to
// readable memory, and is believed only if the file there points back at the session.
const capture_file* console_file(const packet_info* info) {
  if (!is_tested_version() || info->epan == nullptr) return nullptr;
  std::uintptr_t provider = 0;
  std::memcpy(&provider, info->epan, sizeof provider);
  const std::uintptr_t address = provider - offsetof(capture_file, provider);
  if (!is_global_of_program(address)) return nullptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* file = reinterpret_cast<const capture_file*>(address);
  return file->epan == info->epan ? file : nullptr;
}

}  // namespace rdmascope::plugin
