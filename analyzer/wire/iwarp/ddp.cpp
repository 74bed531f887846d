#include "wire/iwarp/ddp.h"

#include <fmt/format.h>

namespace rdmascope::ddp {

std::string describe(Header header) {
  std::string name{name_of(rdmap::opcode_names, header.opcode())};
  if (name.empty()) name = fmt::format("message of reserved opcode {}", header.opcode());
  if (header.tagged()) {
    return fmt::format("{} to STag {:#010x} at offset {:#x}", name, header.stag(), header.offset());
  }
  return fmt::format("{} with MSN {} on queue {}", name, header.msn(), header.queue());
}

}  // namespace rdmascope::ddp
