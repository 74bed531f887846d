#include "session/intake.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "capture/byte_stream.h"

namespace rdmascope::plugin {

Intake::Intake(RunOptions options, bool analyse)
    : analyse_{analyse}, options_{std::move(options)}, engine_{options_.engine_options(true)} {}

bool Intake::take(const Frame& frame, const char* path) {
  if (last_taken_ == 0) [[unlikely]]
    start(frame, path);
  if (lookout_) {
    // Catching up later would bring in the frames that Wireshark has skipped.
    if (frame.number == last_taken_ + 1 && !lookout_->spots(frame)) {
      ++last_taken_;
      return false;
    }
    catch_up();
  }
  const ReadAhead::Verdict* verdict = ahead_ ? ahead_->step_to(frame) : nullptr;
  if (verdict == nullptr) [[unlikely]]
    return take_alone(frame, path);
  last_taken_ = frame.number;
  packet_ = &verdict->packet;
  note_ = &verdict->note;
  return is_ours(*packet_, *note_);
}

void Intake::start(const Frame& first, const char* path) {
  auto source = analyse_ ? open_again(path) : nullptr;
  if (!source) return;
  auto ahead = std::make_unique<ReadAhead>(std::move(source), engine_, options_.decode);
  if (!ahead->comes_next(first)) return;
  ahead_ = std::move(ahead);
  lookout_.emplace(options_.decode);
}

void Intake::catch_up() {
  lookout_.reset();
  // It falls short at damage that Wireshark reads past, and then loses only unrelated frames.
  ahead_->pass_through(last_taken_);
}

void Intake::stop_reading_ahead(const char* path) {
  if (lookout_) catch_up();
  file_ = ahead_->file();
  const bool went_too_far = ahead_->is_ahead();
  packet_ = &own_packet_;
  note_ = &own_note_;
  ahead_.reset();
  if (went_too_far) analyse_again(path);
  engine_.set_interfaces(file_.interfaces);
}

/// An engine cannot forget, so a new one is given the frames that were taken.
void Intake::analyse_again(const char* path) {
  engine_ = Engine{options_.engine_options(true)};
  auto source = open_again(path);
  if (source && ReadAhead{std::move(source), engine_, options_.decode}.pass_through(last_taken_))
    return;
  throw InputError{input_name(path != nullptr ? path : "the file") +
                   " was moved or changed while it was being read"};
}

bool Intake::take_alone(Frame frame, const char* path) {
  if (ahead_) stop_reading_ahead(path);
  last_taken_ = frame.number;
  if (frame.interface >= file_.interfaces.size()) learn_interfaces(frame.number, path);
  correct_from_file(frame, file_);
  if (frame.interface < file_.interfaces.size() &&
      file_.interfaces[frame.interface].link_type == LinkType::erf) {
    if (!record_times_) record_times_.emplace(path);
    frame.time = record_times_->time_of(frame.number).value_or(frame.time);
  }
  decode(frame, options_.decode, own_packet_);
  if (analyse_ || own_packet_.kind == PacketKind::tcp) engine_.feed(own_packet_);
  own_note_ = engine_.notes()[frame.number];
  return is_ours(own_packet_, own_note_);
}

bool Intake::look_at(Frame frame) {
  if (lookout_ && frame.number <= last_taken_) return false;
  correct_from_file(frame, ahead_ ? ahead_->file() : file_);
  decode(frame, options_.decode, own_packet_);
  own_note_ = engine_.notes()[frame.number];
  packet_ = &own_packet_;
  note_ = &own_note_;
  return true;
}

void Intake::learn_interfaces(FrameNumber record, const char* path) {
  // Each reading starts over, so they are spaced to keep their total linear.
  if (record / 2 < interfaces_read_at_) return;
  interfaces_read_at_ = record;
  file_ = read_file_info(path, record - 1);
  engine_.set_interfaces(file_.interfaces);
}

void Intake::add_roce_port(std::uint16_t port, const char* path) {
  auto& ports = options_.decode.roce_ports;
  if (std::ranges::find(ports, port) != ports.end()) return;
  // What has been read ahead was decoded without it.
  if (ahead_ && !lookout_) stop_reading_ahead(path);
  ports.push_back(port);
}

bool Intake::finish_watching() { return !lookout_ || lookout_->spots_at_end(); }

void Intake::settle(const char* path) {
  if (ahead_) stop_reading_ahead(path);
  record_times_.reset();
}

}  // namespace rdmascope::plugin
