#include "pcapng_output.h"

#include <unistd.h>

namespace rdmascope {

Option pcapng_output_option() {
  return {"output", "FILE", "The pcapng file to write, or - for standard output. Required.", 'o'};
}

std::string pcapng_destination(const Arguments& arguments) {
  std::string path = arguments.text("output");
  if (path.empty()) throw UsageError{"name the file to write, with -o FILE.pcapng"};
  if (path == "-" && isatty(STDOUT_FILENO) != 0)
    throw UsageError{"will not write a capture to a terminal"};
  return path;
}

Option pieces_option() {
  return {"join", "",
          "Read the files as one capture: rotated pieces, or a file for each direction."};
}

std::vector<std::string> capture_pieces(const Arguments& arguments) {
  const std::vector<std::string>& paths = arguments.operands();
  if (paths.empty()) throw UsageError{"name a capture file"};
  if (paths.size() > 1 && !arguments.has("join")) {
    throw UsageError{
        "name one capture, or add --join to read several files as one; the output goes after -o"};
  }
  return paths;
}

}  // namespace rdmascope
