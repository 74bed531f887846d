#include "session/file_info.h"

#include "base/error.h"
#include "capture/byte_stream.h"

namespace rdmascope::plugin {

std::unique_ptr<FrameSource> open_again(const char* path) {
  if (path == nullptr || !can_reopen(path)) return nullptr;
  try {
    return open_capture(path);
  } catch (const InputError&) {
    return nullptr;
  }
}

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

void correct_from_file(Frame& frame, const CaptureInfo& file) {
  // Wireshark makes an interface of each port in an ERF header, though they carry one link.
  frame.interface =
      file.interfaces.size() == 1 ? 0 : file.interface_ids.index_of(frame.interface, frame.number);
  // Wireshark reads pcapng of link type 247 without knowing what it is.
  if (frame.link_type == unknown_link_type && frame.interface < file.interfaces.size() &&
      file.interfaces[frame.interface].link_type == LinkType::infiniband) {
    frame.link_type = LinkType::infiniband;
  }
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
