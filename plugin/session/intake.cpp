#include "session/intake.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "capture/byte_stream.h"

namespace rdmascope::plugin {
namespace {

InputError file_changed(const char* path) {
  return InputError{input_name(path != nullptr ? path : "the file") +
                    " was moved or changed while it was being read"};
}

}  // namespace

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
    catch_up(path);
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

void Intake::catch_up(const char* path) {
  lookout_.reset();
  if (!ahead_->pass_through(last_taken_)) throw file_changed(path);
}

void Intake::stop_reading_ahead(const char* path) {
  if (lookout_) catch_up(path);
  interfaces_ = ahead_->interfaces();
  const bool went_too_far = ahead_->is_ahead();
  packet_ = &own_packet_;
  note_ = &own_note_;
  ahead_.reset();
  if (!went_too_far) return;
  // An engine cannot forget, so a new one is given the frames that were taken.
  engine_ = Engine{options_.engine_options(true)};
  auto source = open_again(path);
  if (!source || !ReadAhead{std::move(source), engine_, options_.decode}.pass_through(last_taken_))
    throw file_changed(path);
}

bool Intake::take_alone(Frame frame, const char* path) {
  if (ahead_) stop_reading_ahead(path);
  last_taken_ = frame.number;
  if (frame.interface >= interfaces_.size()) learn_interfaces(frame.number, path);
  correct_from_file(frame);
  if (frame.interface < interfaces_.size() &&
      interfaces_[frame.interface].link_type == LinkType::erf) {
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
  correct_from_file(frame);
  decode(frame, options_.decode, own_packet_);
  own_note_ = engine_.notes()[frame.number];
  packet_ = &own_packet_;
  note_ = &own_note_;
  return true;
}

void Intake::correct_from_file(Frame& frame) const {
  const std::vector<CaptureInterface>& known = ahead_ ? ahead_->interfaces() : interfaces_;
  // Wireshark makes an interface of each port in an ERF header, though they carry one link.
  if (known.size() == 1) frame.interface = 0;
  // Wireshark reads pcapng of link type 247 without knowing what it is.
  if (frame.link_type == unknown_link_type && frame.interface < known.size() &&
      known[frame.interface].link_type == LinkType::infiniband) {
    frame.link_type = LinkType::infiniband;
  }
}

void Intake::learn_interfaces(FrameNumber record, const char* path) {
  // Each reading starts over, so they are spaced to keep their total linear.
  if (record / 2 < interfaces_read_at_) return;
  interfaces_read_at_ = record;
  interfaces_ = read_file_info(path, record - 1).interfaces;
  engine_.set_interfaces(interfaces_);
}

void Intake::add_roce_port(std::uint16_t port, const char* path) {
  auto& ports = options_.decode.roce_ports;
  if (std::ranges::find(ports, port) != ports.end()) return;
  // What has been read ahead was decoded without it.
  if (ahead_ && !lookout_) stop_reading_ahead(path);
  ports.push_back(port);
}

bool Intake::found_nothing() { return lookout_ && !lookout_->spots_at_end(); }

void Intake::settle(const char* path) {
  if (ahead_) stop_reading_ahead(path);
  record_times_.reset();
}

}  // namespace rdmascope::plugin
