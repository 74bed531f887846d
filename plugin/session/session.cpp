#include "session/session.h"

#ifdef __linux__
#include <malloc.h>
#endif

#include <utility>

#include "report/sections/fabric_tables.h"
#include "report/sections/sections.h"

namespace rdmascope::plugin {
namespace {

/// What the analysis frees lies between blocks that Wireshark still holds, and would stay resident.
void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace

bool Session::visit(Frame frame, Visit visit, const char* path) {
  described_ = false;
  // After an interrupted pass, frames get their first visit in whatever order they are shown.
  if (visit == Visit::again || ended_ || frame.number < numbers_.last_shown())
    return visit_out_of_turn(frame);
  frame.number = numbers_.admit(frame.number);
  return intake_.take(frame, path);
}

bool Session::visit_out_of_turn(Frame frame) {
  frame.number = numbers_.record_of(frame.number);
  return intake_.look_at(frame) && (is_ours(packet(), note()) || !findings().empty());
}

void Session::conclude_if_ours(const char* path) {
  if (!std::exchange(ended_, true) && intake_.finish_watching()) conclude(path);
}

void Session::conclude(const char* path) {
  if (report_) return;
  ended_ = true;
  described_ = false;
  intake_.settle(path);
  return_free_memory();
  CaptureInfo info = read_file_info(path, analyses() ? numbers_.last_record() : 0);
  report_.emplace();
  Facts facts = intake_.engine().finish(std::move(info));
  return_free_memory();
  if (!analyses()) return;
  const Policy& policy = intake_.options().policy;
  pauses_ = pause_table(facts, policy);
  *report_ = make_report(path != nullptr ? path : "", std::move(facts), policy);
  index_ = FindingIndex{report_->findings};
  return_free_memory();
}

FrameNote Session::note_of(FrameNumber shown) const {
  return intake_.engine().notes()[numbers_.record_of(shown)];
}

[[gnu::noinline]] std::span<const FieldValue> Session::fields() {
  if (!described_) describe(packet(), note(), {intake_.engine(), index_}, fields_);
  described_ = true;
  return fields_.values();
}

}  // namespace rdmascope::plugin
