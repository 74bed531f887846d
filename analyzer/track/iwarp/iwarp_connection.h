#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "track/iwarp/iwarp_session.h"
#include "track/iwarp/mpa_framer.h"
#include "track/iwarp/startup_reader.h"
#include "track/iwarp/tcp_health.h"

namespace rdmascope {

/// A TCP connection that is, or may prove to be, iWARP. Segments pass through reassembly and
/// framing to the session.
class IwarpConnection {
 public:
  IwarpConnection(IwarpShared& shared, const Packet& first, bool check_crcs);
  IwarpConnection(const IwarpConnection&) = delete;
  IwarpConnection& operator=(const IwarpConnection&) = delete;

  Observation on_segment(const Packet& packet);
  /// Whether `packet` opens another connection between the same ports.
  bool is_replaced_by(const Packet& packet) const;
  /// Stops waiting for missing bytes, and frees those that it holds.
  void flush();
  /// Emits the counts of its streams since the last report, if a segment has come since.
  void report_progress();
  /// After a report, tells `sink` what is known only of the window as a whole: its facts, and where
  /// its streams' time went.
  void summarize(EventSink& sink, bool still_open) const;
  void start_window();
  /// Closes its streams as idle, and frees what only a busy connection needs.
  void fall_asleep();
  /// No segment may follow.
  void finish(StreamClosed::Why why);

  bool is_iwarp() const { return context_.is_iwarp; }
  /// Whether more segments could yet prove it to be iWARP.
  bool has_lead() const;
  bool is_closed() const { return was_reset_ || (halves_[0].sent_fin && halves_[1].sent_fin); }
  /// Bytes held for reassembly and for finding boundaries.
  std::size_t memory() const { return halves_[0].memory() + halves_[1].memory(); }

 private:
  enum class Stage : std::uint8_t { startup, before_fpdus, fpdus };

  /// One direction.
  struct HalfConnection {
    explicit HalfConnection(TcpTrouble& trouble) : health{trouble} {}
    std::size_t memory() const { return reassembly.memory() + framer.memory(); }

    Stage stage = Stage::startup;
    bool sent_fin = false;
    /// Segments that came before there was a stream to count them in.
    std::uint32_t uncounted = 0;
    /// A hole that awaits the frame after it.
    Piece hole;
    /// A segment too far off to be believed alone.
    std::uint64_t stray = 0;
    TcpReassembly reassembly;
    MpaFramer framer;
    TcpHealth health;
    StartupReader startup;
  };

  int sender_of(const Packet& packet) const;
  Nanos on_control(int from, const Packet& packet);
  std::uint16_t on_data(int from, const Packet& packet);
  std::optional<std::uint64_t> place(int from, std::uint32_t sequence);
  void give_up_before(int from, std::uint64_t offset);
  void on_piece(int from, Piece piece);
  void read_startup(int from, Piece& piece);
  void pass_fpdus(int from);
  void count_segment(int from, Stream* stream, std::uint16_t marks);
  TimeSpent time_spent(int owner, const IwarpConnectionFacts& facts) const;
  void close_streams(StreamClosed::Why why);

  IwarpShared& shared_;
  MpaContext context_;
  bool was_reset_ = false;
  bool moved_since_report_ = false;
  bool moved_in_window_ = false;
  Moment last_;
  IwarpConnectionFacts facts_;
  std::array<HalfConnection, 2> halves_{HalfConnection{facts_.sides[0].tcp},
                                        HalfConnection{facts_.sides[1].tcp}};
  IwarpSession session_;
};

}  // namespace rdmascope
