#include "capture/record_parser.h"

#include <fmt/format.h>

#include "base/text.h"
#include "capture/byte_stream.h"

namespace rdmascope {

// No tool writes such a record, so this is damage rather than a limit that a user could work
// around.
void refuse_length(const char* what, std::uint32_t length, std::uint32_t limit) {
  throw ReadFault{fmt::format("the file is corrupt: a {} claims {}, over the limit of {} MiB", what,
                              counted(length, "byte"), limit >> 20)};
}

}  // namespace rdmascope
