#include "session/read_ahead.h"

#include <algorithm>
#include <utility>

#include "dissect/describe.h"

namespace rdmascope::plugin {

namespace {

// What a frame saves by being part of a run: roughly, the bytes that take as long to read.
constexpr std::int64_t saved_on_ours = 8192;
constexpr std::int64_t saved_on_other = 2048;

std::int64_t gain_from(const ReadAhead::Verdict& verdict, bool compressed) {
  const std::int64_t price_of_byte = compressed ? 8 : 1;
  return (is_ours(verdict.packet, verdict.note) ? saved_on_ours : saved_on_other) -
         price_of_byte * verdict.packet.captured_length;
}

}  // namespace

ReadAhead::ReadAhead(std::unique_ptr<FrameSource> source, Engine& engine,
                     const DecodeOptions& options)
    : source_{std::move(source)}, engine_{engine}, options_{options} {}

bool ReadAhead::has_unfed() {
  if (fed_ != batch_.frames.size()) return true;
  fed_ = 0;
  return source_->next(batch_);
}

bool ReadAhead::comes_next(const Frame& shown) {
  if (!has_unfed()) return false;
  const Frame& frame = batch_.frames[fed_];
  return frame.number == shown.number && frame.time == shown.time &&
         std::ranges::equal(frame.bytes(), shown.bytes());
}

/// Decodes no sooner than this, since Decode As may yet add a port.
std::span<const Packet> ReadAhead::unfed() {
  if (fed_ == 0) {
    engine_.set_interfaces(file().interfaces);
    packets_.fill(batch_.frames, options_);
  }
  return packets_.all().subspan(fed_);
}

void ReadAhead::feed(std::span<const Packet> packets) {
  notes_.resize(std::max(notes_.size(), packets.size()));
  engine_.feed(packets, packets_.hints() + fed_, notes_.data());
  fed_ += packets.size();
}

bool ReadAhead::pass_through(FrameNumber last) {
  for (FrameNumber reached = 0; reached != last; reached = batch_.frames[fed_ - 1].number) {
    if (!has_unfed() || batch_.frames[fed_].number > last) return false;
    const auto rest = unfed();
    feed({rest.begin(), std::ranges::upper_bound(rest, last, {}, &Packet::frame)});
  }
  return true;
}

bool ReadAhead::analyse_run_from(const Frame& shown) {
  // Each run empties the caches for Wireshark too, so longer is faster, but takes more memory.
  constexpr std::size_t longest_run = 3072;
  constexpr std::int64_t most_bytes = 4 << 20;
  if (gain_ < 0 || !comes_next(shown)) return false;
  const bool compressed = file().compressed;
  run_.reserve(longest_run);
  run_.clear();
  next_ = 0;
  for (std::int64_t bytes = 0; run_.size() < longest_run && bytes < most_bytes && has_unfed();) {
    auto packets = unfed();
    packets = packets.first(std::min(packets.size(), longest_run - run_.size()));
    // Such a packet has to be described before the engine hears of later ones.
    const auto last = std::ranges::find_if(packets, needs_more_than_its_note);
    const bool ends_run = last != packets.end();
    if (ends_run) packets = {packets.begin(), last + 1};
    feed(packets);
    for (std::size_t i = 0; i < packets.size(); ++i) {
      run_.push_back({packets[i], notes_[i]});
      gain_ += gain_from(run_.back(), compressed);
      bytes += packets[i].captured_length;
    }
    if (ends_run) break;
  }
  // The first frame met empty caches all the same.
  gain_ -= saved_on_ours;
  return true;
}

}  // namespace rdmascope::plugin
