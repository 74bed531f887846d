#include "session/file_info.h"

#include <sys/stat.h>

#include <string_view>

#include "base/error.h"
#include "capture/source.h"

namespace rdmascope::plugin {

CaptureInfo read_file_info(const char* path, FrameNumber last) {
  struct stat status {};
  if (path == nullptr || std::string_view{path} == "-" || stat(path, &status) != 0 ||
      !S_ISREG(status.st_mode)) {
    return {};
  }
  try {
    const auto source = open_capture(path);
    FrameBatch batch;
    while (source->next(batch)) {
      if (batch.frames.back().number <= last) continue;
      // Wireshark stopped earlier, so what lies ahead is no part of its capture.
      CaptureInfo so_far = source->info();
      so_far.problems.clear();
      return so_far;
    }
    return source->info();
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace rdmascope::plugin
