#include "session/file_info.h"

#include <sys/stat.h>

#include <string_view>

#include "base/error.h"

namespace rdmascope::plugin {
namespace {

/// Null where a second reader would take bytes from Wireshark, or does not know the format.
std::unique_ptr<FrameSource> open_again(const char* path) {
  struct stat status {};
  if (path == nullptr || std::string_view{path} == "-" || stat(path, &status) != 0 ||
      !S_ISREG(status.st_mode)) {
    return nullptr;
  }
  try {
    return open_capture(path);
  } catch (const InputError&) {
    return nullptr;
  }
}

}  // namespace

CaptureInfo read_file_info(const char* path, FrameNumber last) {
  const auto source = open_again(path);
  if (!source) return {};
  FrameBatch batch;
  while (source->next(batch)) {
    if (batch.frames.back().number <= last) continue;
    // Wireshark stopped earlier, so what lies ahead is no part of its capture.
    CaptureInfo so_far = source->info();
    so_far.problems.clear();
    return so_far;
  }
  return source->info();
}

RecordTimes::RecordTimes(const char* path) : source_{open_again(path)} {}

std::optional<Nanos> RecordTimes::time_of(FrameNumber record) {
  while (source_) {
    for (; next_ < batch_.frames.size(); ++next_) {
      if (batch_.frames[next_].number >= record) return batch_.frames[next_].time;
    }
    next_ = 0;
    if (!source_->next(batch_)) source_.reset();
  }
  return std::nullopt;
}

}  // namespace rdmascope::plugin
