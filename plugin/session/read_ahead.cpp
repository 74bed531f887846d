#include "session/read_ahead.h"

#include <algorithm>
#include <utility>

#include "report/fields/describe.h"

namespace rdmascope::plugin {

ReadAhead::ReadAhead(std::unique_ptr<FrameSource> source, Engine& engine,
                     const DecodeOptions& options)
    : source_{std::move(source)}, engine_{engine}, options_{options} {}

bool ReadAhead::has_next() {
  if (next_ != batch_.frames.size()) return true;
  next_ = analysed_ = 0;
  // Each run empties the caches for Wireshark too, so runs are longer than on the command line.
  constexpr std::size_t run_bytes = 256 << 10;
  if (!batch_.storage.empty() && batch_.storage.size() < run_bytes)
    batch_.storage.resize(run_bytes);
  return source_->next(batch_);
}

bool ReadAhead::comes_next(const Frame& shown) {
  return has_next() && is_same_record(batch_.frames[next_], shown) &&
         std::ranges::equal(batch_.frames[next_].bytes(), shown.bytes());
}

void ReadAhead::decode_batch() {
  engine_.set_interfaces(interfaces());
  packets_.fill(batch_.frames, options_);
  notes_.resize(std::max(notes_.size(), batch_.frames.size()));
}

bool ReadAhead::pass_through(FrameNumber last) {
  for (FrameNumber reached = 0; reached != last; reached = packet().frame) {
    if (!has_next() || batch_.frames[next_].number > last) return false;
    if (next_ == 0) decode_batch();
    const auto rest = packets_.all().subspan(next_);
    const std::span due{rest.begin(), std::ranges::upper_bound(rest, last, {}, &Packet::frame)};
    engine_.feed(due, packets_.hints() + next_);
    next_ = analysed_ = next_ + due.size();
  }
  return true;
}

bool ReadAhead::analyse_run_from(const Frame& shown) {
  if (gain_ < 0 || !comes_next(shown)) return false;
  if (next_ == 0) decode_batch();
  const auto rest = packets_.all().subspan(next_);
  // Such a packet has to be described before the engine hears of later ones.
  const auto last = std::find_if(rest.begin(), rest.end() - 1, needs_more_than_its_note);
  const std::span run{rest.begin(), last + 1};
  engine_.feed(run, packets_.hints() + next_, &notes_[next_]);
  analysed_ = next_ + run.size();
  weigh_run();
  return true;
}

void ReadAhead::weigh_run() {
  // Measured roughly, as the bytes that take as long to read. A run's first frame saves nothing.
  constexpr std::int64_t saved_on_ours = 8192;
  constexpr std::int64_t saved_on_other = 2048;
  const std::int64_t price_of_byte = source_->info().compressed ? 8 : 1;
  for (std::uint32_t i = next_; i != analysed_; ++i) {
    const Packet& packet = packets_.all()[i];
    if (i != next_) gain_ += is_ours(packet, notes_[i]) ? saved_on_ours : saved_on_other;
    gain_ -= price_of_byte * packet.captured_length;
  }
}

}  // namespace rdmascope::plugin
