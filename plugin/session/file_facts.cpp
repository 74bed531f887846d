#include "session/file_facts.h"

#include "base/error.h"
#include "capture/byte_stream.h"

namespace rdmascope::plugin {

std::unique_ptr<FrameSource> FileFacts::open() const {
  // A second reader of a pipe would take bytes away from Wireshark.
  if (!can_reopen(path_)) return nullptr;
  try {
    return open_capture(path_);
  } catch (const InputError&) {
    return nullptr;
  }
}

const Frame* FileFacts::seek(FrameNumber record) {
  while (source_) {
    for (; next_in_batch_ < batch_.frames.size(); ++next_in_batch_) {
      if (batch_.frames[next_in_batch_].number >= record) return &batch_.frames[next_in_batch_];
    }
    next_in_batch_ = 0;
    if (!source_->next(batch_)) close();
  }
  return nullptr;
}

bool FileFacts::learn_interface(const Frame& frame, std::uint32_t section) {
  // A section describes its interfaces in the order of their ids, each before its first frame.
  const std::pair interface { section, frame.interface };
  if (newest_interface_ && interface <= *newest_interface_) return false;
  const std::size_t known = so_far().interfaces.size();
  if (!newest_interface_) source_ = open();
  newest_interface_ = interface;
  seek(frame.number);
  return so_far().interfaces.size() != known;
}

void FileFacts::correct_interface(Frame& frame) const {
  const auto& interfaces = so_far().interfaces;
  // Wireshark makes an interface of each port in an ERF header, though they carry one link.
  frame.interface =
      interfaces.size() == 1 ? 0 : so_far().interface_ids.index_of(frame.interface, frame.number);
  // Wireshark reads pcapng of link type 247 without knowing that it is InfiniBand.
  if (frame.link_type == unknown_link_type && frame.interface < interfaces.size() &&
      interfaces[frame.interface].link_type == LinkType::infiniband) {
    frame.link_type = LinkType::infiniband;
  }
}

void FileFacts::correct_time(Frame& frame) {
  const auto& interfaces = so_far().interfaces;
  if (frame.interface >= interfaces.size() ||
      interfaces[frame.interface].link_type != LinkType::erf)
    return;
  if (const Frame* record = seek(frame.number)) frame.time = record->time;
}

void FileFacts::close() {
  if (source_) when_closed_ = source_->info();
  source_.reset();
  batch_ = {};
}

CaptureInfo FileFacts::read_through(FrameNumber last) const {
  // The file is opened anew, since a running capture has grown after the first reader met its end.
  const auto source = open();
  if (!source) return so_far();
  for (FrameBatch batch; source->next(batch);) {
    if (batch.frames.back().number <= last) continue;
    // Wireshark stopped earlier, so damage that lies ahead is no part of its capture.
    CaptureInfo info = source->info();
    info.problems.clear();
    return info;
  }
  return source->info();
}

}  // namespace rdmascope::plugin
