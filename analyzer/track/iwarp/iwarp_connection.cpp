#include "track/iwarp/iwarp_connection.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

namespace rdmascope {
namespace {

/// A sequence number further than this from all others is taken for damage until a second agrees.
constexpr std::uint64_t farthest_jump = 32 << 20;
constexpr std::uint64_t end_of_stream = std::numeric_limits<std::uint64_t>::max();

bool is_near(std::uint64_t a, std::uint64_t b) { return (a > b ? a - b : b - a) <= farthest_jump; }

}  // namespace

IwarpConnection::IwarpConnection(IwarpShared& shared, const Packet& first, bool check_crcs)
    : shared_{shared}, context_{.check_crcs = check_crcs}, session_{shared, facts_, first} {}

int IwarpConnection::sender_of(const Packet& packet) const {
  const IwarpSide& first = facts_.sides[0];
  return packet.src_port == first.port && packet.src == first.host ? 0 : 1;
}

bool IwarpConnection::is_replaced_by(const Packet& packet) const {
  const TcpHeader header{packet};
  const Bytes payload = packet.payload();
  const bool may_open = header.syn() || (payload.size() >= mpa::key_size && payload[0] == 'M' &&
                                         mpa::may_be_startup(payload));
  if (!may_open) return false;
  const TcpReassembly& reassembly = halves_[sender_of(packet)].reassembly;
  if (!reassembly.started()) return false;
  const std::uint32_t sequence = header.sequence() + (header.syn() ? 1 : 0);
  if (sequence == static_cast<std::uint32_t>(reassembly.first())) return false;
  // Payload may spell the key too, but would then lie where the stream has got to.
  return header.syn() || is_closed() || !is_near(reassembly.locate(sequence), reassembly.next());
}

bool IwarpConnection::has_lead() const {
  return std::any_of(halves_.begin(), halves_.end(), [](const HalfConnection& half) {
    return half.framer.has_lead() || half.reassembly.memory() != 0 ||
           (half.stage == Stage::startup && half.startup.begun());
  });
}

Observation IwarpConnection::on_segment(const Packet& packet) {
  const int from = sender_of(packet);
  last_ = packet.moment();
  moved_since_report_ = moved_in_window_ = true;
  if (!std::exchange(facts_.sides[from].was_seen, true)) session_.on_first_segment(from, packet);
  const TcpHeader header{packet};
  const bool has_data = packet.payload_length != 0 && !header.reset() && !header.syn();
  const auto payload_so_far = [this] {
    std::uint64_t bytes = 0;
    for (int end = 0; end < 2; ++end) {
      if (const Stream* own = session_.own_stream(end)) bytes += own->payload_bytes;
    }
    return bytes;
  };
  const std::uint64_t payload_before = payload_so_far();
  Observation seen{.ack_rtt = on_control(from, packet)};
  if (has_data) seen.marks = on_data(from, packet);
  if (!context_.is_iwarp) seen.marks = 0;

  Stream* stream = session_.current_stream(has_data ? from : 1 - from);
  if (has_data) count_segment(from, stream, seen.marks);
  if (stream == nullptr) return seen;
  seen.stream = stream->id;
  seen.delivered_bytes = static_cast<std::uint32_t>(payload_so_far() - payload_before);
  if (const TcpReassembly& bytes = halves_[has_data ? from : 1 - from].reassembly;
      bytes.started()) {
    seen.sequence = static_cast<std::int64_t>(
        bytes.locate(has_data ? header.sequence() : header.acknowledged()) - bytes.first());
  }
  if (has_data) stream->span.include(last_);
  return seen;
}

/// Returns what TcpHealth::on_ack does.
Nanos IwarpConnection::on_control(int from, const Packet& packet) {
  const TcpHeader header{packet};
  HalfConnection& half = halves_[from];
  HalfConnection& back = halves_[1 - from];
  if (header.fin() || header.reset()) {
    half.sent_fin = half.sent_fin || header.fin();
    was_reset_ = was_reset_ || header.reset();
    IwarpSide& side = facts_.sides[from];
    if (side.closed.frame == 0) side.closed = last_;
    if (side.hung_up.frame == 0 && packet.payload_length == 0 && half.reassembly.started() &&
        half.reassembly.locate(header.sequence()) == half.reassembly.first()) {
      side.hung_up = last_;
    }
    if (header.reset() && half.reassembly.started()) {
      const std::uint64_t end = half.reassembly.locate(header.sequence());
      if (is_near(end, half.reassembly.next())) half.health.on_reset(end, last_);
    }
  }
  if (!header.has_ack() || !back.reassembly.started()) return -1;
  const std::uint64_t offset = back.reassembly.locate(header.acknowledged());
  if (!is_near(offset, back.reassembly.next()) && !is_near(offset, back.health.highest()))
    return -1;
  const Nanos round_trip = back.health.on_ack(packet, back.reassembly);
  if (IwarpMessages* messages = session_.messages(1 - from))
    messages->set_round_trip(back.health.round_trip());
  if (back.reassembly.memory() != 0) give_up_before(1 - from, back.health.acknowledged());
  return round_trip;
}

std::uint16_t IwarpConnection::on_data(int from, const Packet& packet) {
  HalfConnection& half = halves_[from];
  const TcpHeader header{packet};
  TcpReassembly& reassembly = half.reassembly;
  if (!reassembly.started()) reassembly.start(header.sequence());
  const std::optional<std::uint64_t> offset = place(from, header.sequence());
  if (!offset) return 0;
  const Piece piece{
      packet.payload(), packet.payload_length, *offset, last_, packet.payload_at, true};
  std::uint32_t& largest = facts_.sides[from].largest_segment;
  largest = std::max(largest, packet.payload_length);
  facts_.sides[from].cut_segments += piece.bytes.size() < piece.length ? 1 : 0;
  const TcpHealth::Verdict verdict = half.health.on_data(packet, piece, reassembly);
  if (verdict.original != 0 && shared_.output.notes != nullptr && context_.is_iwarp) {
    shared_.output.notes->set(packet.frame, &FrameNote::original_or_in_flight, verdict.original);
  }
  IwarpMessages* messages = session_.messages(from);
  if (messages != nullptr && verdict.original != 0 && (verdict.marks & mark::retransmission) != 0)
    messages->on_resend(last_, verdict.original);

  if (piece.offset <= reassembly.next()) {
    reassembly.add(piece, [&](const Piece& ordered) { on_piece(from, ordered); });
  } else {
    reassembly.hold(piece, {packet.ip_id, header.clock()});
    give_up_before(from, half.health.acknowledged());
    if (reassembly.memory() > reassembly_limit.value) {
      if (context_.is_iwarp) shared_.output.reached(reassembly_limit, last_);
      give_up_before(from, end_of_stream);
    }
  }
  // A request says where the reply will start, so that what overtakes the reply can wait for it.
  const auto& startup = facts_.sides[from].startup;
  if (TcpReassembly& back = halves_[1 - from].reassembly;
      !back.started() && startup && !startup->reply && header.has_ack() &&
      facts_.sides[from].startup_at.frame == packet.frame) {
    back.start(header.acknowledged());
  }
  return verdict.marks;
}

/// The offset of a segment, or nothing for a stray.
std::optional<std::uint64_t> IwarpConnection::place(int from, std::uint32_t sequence) {
  HalfConnection& half = halves_[from];
  std::uint64_t offset = half.reassembly.locate(sequence);
  if (is_near(offset, half.reassembly.next())) {
    half.stray = 0;
    return offset;
  }
  // A capture that misses over 2 GB of a stream looks like one that goes back.
  if (offset < half.reassembly.next()) offset += std::uint64_t{1} << 32;
  if (is_near(offset, half.health.highest())) return offset;
  if (!is_near(offset, std::exchange(half.stray, offset))) return std::nullopt;
  // No window is that large, so the receiver has what the capture lacks.
  half.health.assume_received(offset);
  return offset;
}

void IwarpConnection::give_up_before(int from, std::uint64_t offset) {
  halves_[from].reassembly.give_up_before(offset,
                                          [&](const Piece& ordered) { on_piece(from, ordered); });
}

void IwarpConnection::on_piece(int from, Piece piece) {
  HalfConnection& half = halves_[from];
  if (piece.moment.frame == 0) {
    half.hole = piece;
  } else if (half.hole.length != 0) {
    half.health.on_hole(std::exchange(half.hole, {}), piece.moment);
  }
  if (half.stage == Stage::startup) read_startup(from, piece);
  if (piece.length == 0) return;
  if (half.stage == Stage::before_fpdus) {
    // By now the peer has said whether it wants markers, if the capture shows that at all.
    const auto& wish = facts_.sides[1 - from].startup;
    half.framer.start_at(piece.offset,
                         wish ? std::optional<bool>{wish->wants_markers} : std::nullopt);
    half.stage = Stage::fpdus;
  }
  half.framer.keep(session_.wanted_bytes(from));
  half.framer.feed(piece, context_, shared_.framed);
  pass_fpdus(from);
}

void IwarpConnection::read_startup(int from, Piece& piece) {
  HalfConnection& half = halves_[from];
  const StartupReader::Step step = half.startup.read(piece);
  if (step == StartupReader::Step::absent) half.stage = Stage::fpdus;
  if (step != StartupReader::Step::done) return;

  StartupNote frame = half.startup.take_frame();
  const mpa::Startup startup = mpa::read_startup(frame.bytes);
  const auto& other = facts_.sides[1 - from].startup;
  context_.is_iwarp = true;
  if (startup.wants_crc || other) context_.uses_crc = startup.wants_crc || other->wants_crc;
  half.stage =
      startup.private_length <= mpa::most_private_data ? Stage::before_fpdus : Stage::fpdus;
  session_.on_startup(from, std::move(frame), piece.moment.frame != 0 ? piece.moment : last_);
}

void IwarpConnection::pass_fpdus(int from) {
  for (const FramedFpdu& fpdu : shared_.framed) session_.on_fpdu(from, fpdu);
  const bool completed = !shared_.framed.empty();
  shared_.framed.clear();
  const Fpdu* unfinished = halves_[from].framer.unfinished();
  if (unfinished != nullptr && !completed) session_.on_header(from, *unfinished);
}

void IwarpConnection::count_segment(int from, Stream* stream, std::uint16_t marks) {
  if ((marks & mark::duplicate) != 0) return;
  std::uint32_t& uncounted = halves_[from].uncounted;
  ++uncounted;
  if (stream == nullptr) return;
  stream->packets += uncounted;
  if (stream != session_.own_stream(from)) stream->response_packets += uncounted;
  stream->retransmitted_packets += (marks & mark::retransmission) != 0 ? 1 : 0;
  uncounted = 0;
}

void IwarpConnection::flush() {
  for (int from = 0; from < 2; ++from) give_up_before(from, end_of_stream);
  for (int from = 0; from < 2; ++from) {
    halves_[from].framer.flush(context_, shared_.framed);
    pass_fpdus(from);
  }
}

void IwarpConnection::report_progress() {
  if (!std::exchange(moved_since_report_, false)) return;
  for (int from = 0; from < 2; ++from) {
    Stream* stream = session_.own_stream(from);
    if (stream == nullptr) continue;
    TcpHealth& health = halves_[from].health;
    stream->most_bytes_in_flight =
        std::min<std::uint64_t>(health.most_in_flight(), std::numeric_limits<std::uint32_t>::max());
    session_.report_progress(from, health.take_ack_latency());
  }
}

void IwarpConnection::summarize(EventSink& sink, bool still_open) const {
  if (!moved_in_window_ || session_.current_stream(0) == nullptr) return;
  auto facts = std::make_shared<IwarpConnectionFacts>(facts_);
  facts->uses_crc = context_.uses_crc;
  facts->last = last_;
  session_.describe(*facts);
  for (int from = 0; from < 2; ++from) {
    const HalfConnection& half = halves_[from];
    IwarpSide& side = facts->sides[from];
    half.health.describe_open(side.tcp, last_, half.reassembly);
    side.undecoded_bytes = half.framer.undecoded_bytes();
    if (const Sightings& derailments = half.framer.derailments())
      side.violations[Violation::lost_framing].events = derailments;
  }
  for (int from = 0; from < 2; ++from) {
    const Stream* stream = session_.own_stream(from);
    if (stream == nullptr) continue;
    const StreamCounts time{.span = session_.reported_span(from),
                            .time_spent = time_spent(from, *facts)};
    sink.on_event(StreamProgress{*stream, *stream, time});
  }
  sink.on_event(IwarpSummary{std::move(facts), still_open});
}

void IwarpConnection::start_window() {
  moved_in_window_ = false;
  session_.start_window();
  for (int from = 0; from < 2; ++from) {
    IwarpSide& side = facts_.sides[from];
    side = {.host = side.host,
            .port = side.port,
            .was_seen = side.was_seen,
            .startup = side.startup,
            .startup_at = side.startup_at,
            .reject_data = side.reject_data,
            .has_markers = side.has_markers};
    halves_[from].health.start_window(last_);
    halves_[from].framer.start_window();
  }
}

void IwarpConnection::fall_asleep() {
  close_streams(StreamClosed::Why::idle);
  session_.shrink();
  for (HalfConnection& half : halves_) half.health.shrink();
}

void IwarpConnection::finish(StreamClosed::Why why) {
  // Bytes that were held back may yet yield FPDUs.
  if (memory() != 0) moved_since_report_ = moved_in_window_ = true;
  flush();
  session_.finish_messages();
  report_progress();
  summarize(shared_.output, why == StreamClosed::Why::end_of_input);
  close_streams(why);
}

void IwarpConnection::close_streams(StreamClosed::Why why) {
  for (int from = 0; from < 2; ++from) {
    if (const Stream* stream = session_.own_stream(from))
      shared_.output.on_event(StreamClosed{stream->id, why, stream->span.last});
  }
}

/// A fast retransmit stands for NAK recovery, and a closed window for an RNR wait.
TimeSpent IwarpConnection::time_spent(int owner, const IwarpConnectionFacts& facts) const {
  TimeSpent spent;
  Nanos left = session_.reported_span(owner).duration();
  const auto spend = [&](Nanos& part, Nanos time) {
    time = std::clamp<Nanos>(time, 0, left);
    part += time;
    left -= time;
  };
  Nanos busy = 0;
  for (int index = 0; index < 2; ++index) {
    const IwarpSide& side = facts.sides[index];
    if (side.stream != facts.sides[owner].stream) continue;
    spend(spent.timeout, side.tcp.timeout_wait);
    spend(spent.nak_recovery, side.tcp.recovery_wait);
    spend(spent.rnr_wait, side.tcp.window_wait);
    const TcpHealth& sender = halves_[index].health;
    // With no ACK in sight, nothing shows when the sender was idle.
    const bool unheard = sender.highest() != 0 && sender.acknowledged() == 0;
    busy = std::max(busy, unheard ? latest_time : sender.busy_time());
  }
  spend(spent.sending, busy - spent.timeout - spent.nak_recovery);
  spent.idle = left;
  return spent;
}

}  // namespace rdmascope
