#include "track/iwarp/iwarp_connection.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace rdmascope {
namespace {

/// A sequence number further than this from all others is taken for damage until a second agrees.
constexpr std::uint64_t farthest_jump = 32 << 20;
constexpr std::uint64_t end_of_stream = std::numeric_limits<std::uint64_t>::max();

bool is_near(std::uint64_t a, std::uint64_t b) { return (a > b ? a - b : b - a) <= farthest_jump; }

}  // namespace

IwarpConnection::IwarpConnection(IwarpBooks& books, const Packet& first, bool check_crcs)
    : books_{books}, context_{.check_crcs = check_crcs}, session_{books, facts_, first} {}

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
  const TcpReassembly& reassembly = ways_[sender_of(packet)].reassembly;
  if (!reassembly.started()) return false;
  const std::uint32_t sequence = header.sequence() + (header.syn() ? 1 : 0);
  if (sequence == static_cast<std::uint32_t>(reassembly.first())) return false;
  // Payload may spell the key too, but would then lie where the stream has got to.
  return header.syn() || is_closed() || !is_near(reassembly.locate(sequence), reassembly.next());
}

bool IwarpConnection::has_lead() const {
  return std::any_of(ways_.begin(), ways_.end(), [](const Way& way) {
    return way.framer.has_lead() || way.reassembly.memory() != 0 ||
           (way.stage == Stage::startup && way.startup.begun());
  });
}

Observation IwarpConnection::on_segment(const Packet& packet) {
  const int from = sender_of(packet);
  last_ = packet.moment();
  if (!std::exchange(facts_.sides[from].was_seen, true)) session_.on_first_segment(from, packet);
  const TcpHeader header{packet};
  const bool has_data = packet.payload_length != 0 && !header.reset() && !header.syn();
  on_control(from, packet);
  Observation seen;
  if (has_data) seen.marks = on_data(from, packet);
  if (!context_.is_iwarp) seen.marks = 0;

  Stream* stream = session_.current_stream(has_data ? from : 1 - from);
  if (has_data) count_segment(from, stream, seen.marks);
  if (stream == nullptr) return seen;
  seen.stream = stream->id;
  if (has_data) stream->span.include(last_);
  return seen;
}

void IwarpConnection::on_control(int from, const Packet& packet) {
  const TcpHeader header{packet};
  Way& way = ways_[from];
  Way& back = ways_[1 - from];
  if (header.fin() || header.reset()) {
    way.sent_fin = way.sent_fin || header.fin();
    was_reset_ = was_reset_ || header.reset();
    IwarpSide& side = facts_.sides[from];
    if (side.hung_up.frame == 0 && packet.payload_length == 0 && way.reassembly.started() &&
        way.reassembly.locate(header.sequence()) == way.reassembly.first()) {
      side.hung_up = last_;
    }
  }
  if (!header.has_ack() || !back.reassembly.started()) return;
  const std::uint64_t offset = back.reassembly.locate(header.acknowledged());
  if (!is_near(offset, back.reassembly.next()) && !is_near(offset, back.health.highest())) return;
  back.health.on_ack(packet, back.reassembly);
  if (back.reassembly.memory() != 0) give_up_before(1 - from, back.health.acknowledged());
}

std::uint16_t IwarpConnection::on_data(int from, const Packet& packet) {
  Way& way = ways_[from];
  const TcpHeader header{packet};
  TcpReassembly& reassembly = way.reassembly;
  if (!reassembly.started()) reassembly.start(header.sequence());
  const std::optional<std::uint64_t> offset = place(from, header.sequence());
  if (!offset) return 0;
  const Piece piece{
      packet.payload(), packet.payload_length, *offset, last_, packet.payload_at, true};
  facts_.sides[from].cut_segments += piece.bytes.size() < piece.length ? 1 : 0;
  const TcpHealth::Verdict verdict = way.health.on_data(packet, piece, reassembly);
  if (verdict.original != 0 && books_.output.notes != nullptr && context_.is_iwarp) {
    books_.output.notes->set(packet.frame, &FrameNote::original_or_in_flight, verdict.original);
  }

  if (piece.offset <= reassembly.next()) {
    reassembly.add(piece, [&](const Piece& ordered) { on_piece(from, ordered); });
  } else {
    reassembly.hold(piece, {packet.ip_id, header.clock()});
    give_up_before(from, way.health.acknowledged());
    if (reassembly.memory() > reassembly_limit.value) {
      if (context_.is_iwarp) books_.output.reached(reassembly_limit, last_);
      give_up_before(from, end_of_stream);
    }
  }
  // A request says where the reply will start, so that what overtakes the reply can wait for it.
  const auto& startup = facts_.sides[from].startup;
  if (TcpReassembly& back = ways_[1 - from].reassembly;
      !back.started() && startup && !startup->reply && header.has_ack() &&
      facts_.sides[from].startup_at.frame == packet.frame) {
    back.start(header.acknowledged());
  }
  return verdict.marks;
}

/// The offset of a segment, or nothing for a stray.
std::optional<std::uint64_t> IwarpConnection::place(int from, std::uint32_t sequence) {
  Way& way = ways_[from];
  std::uint64_t offset = way.reassembly.locate(sequence);
  if (is_near(offset, way.reassembly.next())) {
    way.stray = 0;
    return offset;
  }
  // A capture that misses over 2 GB of a stream looks like one that goes back.
  if (offset < way.reassembly.next()) offset += std::uint64_t{1} << 32;
  if (is_near(offset, way.health.highest())) return offset;
  if (!is_near(offset, std::exchange(way.stray, offset))) return std::nullopt;
  // No window is that large, so the receiver has what the capture lacks.
  way.health.assume_received(offset);
  return offset;
}

void IwarpConnection::give_up_before(int from, std::uint64_t offset) {
  ways_[from].reassembly.give_up_before(offset,
                                        [&](const Piece& ordered) { on_piece(from, ordered); });
}

void IwarpConnection::on_piece(int from, Piece piece) {
  Way& way = ways_[from];
  if (piece.moment.frame == 0) {
    way.hole = piece;
  } else if (way.hole.length != 0) {
    way.health.on_hole(std::exchange(way.hole, {}), piece.moment);
  }
  if (way.stage == Stage::startup) read_startup(from, piece);
  if (piece.length == 0) return;
  if (way.stage == Stage::before_fpdus) {
    // By now the peer has said whether it wants markers, if the capture shows that at all.
    const auto& wish = facts_.sides[1 - from].startup;
    way.framer.start_at(piece.offset,
                        wish ? std::optional<bool>{wish->wants_markers} : std::nullopt);
    way.stage = Stage::fpdus;
  }
  way.framer.keep(session_.wanted_bytes(from));
  way.framer.feed(piece, context_, books_.framed);
  pass_fpdus(from);
}

void IwarpConnection::read_startup(int from, Piece& piece) {
  Way& way = ways_[from];
  const StartupReader::Step step = way.startup.read(piece);
  if (step == StartupReader::Step::absent) way.stage = Stage::fpdus;
  if (step != StartupReader::Step::done) return;

  StartupNote frame = way.startup.take_frame();
  const mpa::Startup startup = mpa::read_startup(frame.bytes);
  const auto& other = facts_.sides[1 - from].startup;
  context_.is_iwarp = true;
  if (startup.wants_crc || other) context_.uses_crc = startup.wants_crc || other->wants_crc;
  way.stage = startup.private_length <= mpa::most_private_data ? Stage::before_fpdus : Stage::fpdus;
  session_.on_startup(from, std::move(frame), piece.moment.frame != 0 ? piece.moment : last_);
}

void IwarpConnection::pass_fpdus(int from) {
  for (const FramedFpdu& fpdu : books_.framed) session_.on_fpdu(from, fpdu);
  const bool completed = !books_.framed.empty();
  books_.framed.clear();
  const Fpdu* unfinished = ways_[from].framer.unfinished();
  if (unfinished != nullptr && !completed) session_.on_header(from, *unfinished);
}

void IwarpConnection::count_segment(int from, Stream* stream, std::uint16_t marks) {
  if ((marks & mark::duplicate) != 0) return;
  std::uint32_t& uncounted = ways_[from].uncounted;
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
    ways_[from].framer.flush(context_, books_.framed);
    pass_fpdus(from);
  }
}

IwarpConnectionFacts IwarpConnection::finish() {
  flush();
  session_.finish();
  for (int from = 0; from < 2; ++from) {
    Way& way = ways_[from];
    IwarpSide& side = facts_.sides[from];
    way.health.finish(last_, way.reassembly);
    side.undecoded_bytes = way.framer.undecoded_bytes();
    if (const Sightings& derailments = way.framer.derailments()) {
      side.violations[Violation::lost_framing] = {
          derailments, "an FPDU's length does not lead to the header of another"};
    }
  }
  for (int from = 0; from < 2; ++from) account_time(from);
  facts_.uses_crc = context_.uses_crc;
  return std::move(facts_);
}

/// A fast retransmit stands for NAK recovery, and a closed window for an RNR wait.
void IwarpConnection::account_time(int from) {
  Stream* stream = session_.own_stream(from);
  if (stream == nullptr) return;
  const TcpHealth& health = ways_[from].health;
  stream->most_bytes_in_flight =
      std::min<std::uint64_t>(health.most_in_flight(), std::numeric_limits<std::uint32_t>::max());

  TimeSpent& spent = stream->time_spent;
  Nanos left = stream->span.duration();
  const auto spend = [&](Nanos& part, Nanos time) {
    time = std::clamp<Nanos>(time, 0, left);
    part += time;
    left -= time;
  };
  Nanos busy = 0;
  for (int index = 0; index < 2; ++index) {
    const IwarpSide& side = facts_.sides[index];
    if (side.stream != stream->id) continue;
    spend(spent.timeout, side.tcp.timeout_wait);
    spend(spent.nak_recovery, side.tcp.recovery_wait);
    spend(spent.rnr_wait, side.tcp.window_wait);
    const TcpHealth& sender = ways_[index].health;
    // With no ACK in sight, nothing shows when the sender was idle.
    const bool unheard = sender.highest() != 0 && sender.acknowledged() == 0;
    busy = std::max(busy, unheard ? latest_time : sender.busy_time());
  }
  spend(spent.sending, busy - spent.timeout - spent.nak_recovery);
  spent.idle = left;
  session_.close_stream(from, health.ack_latency());
}

}  // namespace rdmascope
