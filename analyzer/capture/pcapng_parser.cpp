#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <tuple>

#include "base/text.h"
#include "capture/byte_stream.h"
#include "capture/input_limits.h"
#include "capture/pcapng.h"
#include "capture/record_parser.h"

namespace rdmascope {
namespace {

/// Turns an interface's ticks into nanoseconds since the epoch.
class TickClock {
 public:
  /// `code` is if_tsresol: a negative power of ten, or of two if its top bit is set.
  explicit TickClock(std::uint8_t code = 6, std::int64_t offset_seconds = 0)
      : offset_{Wide{offset_seconds} * second} {
    const int base = (code & 0x80) != 0 ? 2 : 10;
    for (int i = 0; i < (code & 0x7f) && ticks_a_second_ < Wide{1} << 100; ++i) {
      ticks_a_second_ *= base;
    }
    if (offset_ == 0 && second % ticks_a_second_ == 0) {
      tick_ = resolution();
      plain_below_ = latest_time / tick_;
    }
  }

  Nanos resolution() const { return std::max<Nanos>(1, second / ticks_a_second_); }

  Nanos time(std::uint64_t ticks) const {
    if (ticks < plain_below_) [[likely]]
      return static_cast<Nanos>(ticks) * tick_;
    return std::clamp<Wide>(Wide{ticks} * second / ticks_a_second_ + offset_, 0, latest_time);
  }

 private:
  using Wide = __int128_t;

  std::uint64_t plain_below_ = 0;
  Nanos tick_ = 0;
  Wide ticks_a_second_ = 1;
  Wide offset_;
};

/// An interface as one section numbers it.
struct SectionInterface {
  TickClock clock;
  std::uint16_t index = 0;
  LinkType link_type = LinkType::ethernet;
  std::uint32_t snap_length = 0;
  /// Packet blocks and statistics blocks tell of the same drops, so the larger count stands.
  std::uint64_t dropped_before_section = 0;
  std::uint64_t dropped_between_packets = 0;
  std::uint64_t dropped_in_statistics = 0;
};

class PcapngParser final : public RecordParser {
 public:
  void parse(ParseCursor& cursor, std::vector<Frame>& frames, CaptureInfo& info) override {
    while (cursor.left() >= pcapng::block_overhead) {
      const std::uint8_t* block = cursor.at;
      const pcapng::Block type{word(block)};
      if (type == pcapng::Block::section) [[unlikely]]
        read_byte_order(block + 8);
      const std::uint32_t stated = word(block + 4);
      if (stated - pcapng::block_overhead > max_block_length - pcapng::block_overhead)
          [[unlikely]] {
        if (stated > max_block_length) refuse_length("block", stated, max_block_length);
        corrupt(stated == 0 ? "zeros stand where a block should start" : "a block is too short");
      }
      // Some old writers leave the padding out of the stated length.
      const std::size_t length = pcapng::padded(stated);
      if (cursor.left() < length) return;
      if (pcapng::padded(word(block + length - 4)) != length)
        corrupt("a block's two lengths differ");
      const Bytes body{block + 8, length - pcapng::block_overhead};
      if (type == pcapng::Block::enhanced_packet || type == pcapng::Block::obsolete_packet)
          [[likely]] {
        read_packet(type, body, cursor, frames, info);
      } else {
        read_other_block(type, body, cursor, frames, info);
      }
      cursor.at += length;
    }
  }

 private:
  [[noreturn]] static void corrupt(const char* cause) {
    throw ReadFault{fmt::format("the file is corrupt: {}", cause)};
  }
  static void require(Bytes body, std::size_t size) {
    if (body.size() < size) corrupt("a block is too short for its type");
  }

  std::uint16_t half(const std::uint8_t* at) const {
    return load_ordered<std::uint16_t>(at, swapped_);
  }
  std::uint32_t word(const std::uint8_t* at) const {
    return load_ordered<std::uint32_t>(at, swapped_);
  }
  std::uint64_t quad(Bytes value) const {
    return value.size() == 8 ? load_ordered<std::uint64_t>(value.data(), swapped_) : 0;
  }

  template <typename Visit>
  void for_each_option(Bytes options, const Visit& visit) const {
    pcapng::for_each_option(options, swapped_, visit);
  }

  SectionInterface& interface_at(std::uint32_t id) {
    if (id >= section_.size()) corrupt("a packet names an interface that was never described");
    return section_[id];
  }

  void read_byte_order(const std::uint8_t* magic) {
    swapped_ = load_be32(magic) == pcapng::byte_order_magic;
    if (word(magic) != pcapng::byte_order_magic) corrupt("a section has no byte-order mark");
  }

  void read_packet(pcapng::Block type, Bytes body, ParseCursor& cursor, std::vector<Frame>& frames,
                   CaptureInfo& info) {
    constexpr std::size_t fixed = 20;
    require(body, fixed);
    const std::uint8_t* at = body.data();
    const bool obsolete = type == pcapng::Block::obsolete_packet;
    SectionInterface& interface = interface_at(obsolete ? half(at) : word(at));
    const std::uint32_t captured = word(at + 12);
    if (captured > body.size() - fixed) corrupt("a packet is longer than its block");
    if (captured > max_record_length) refuse_length("record", captured, max_record_length);
    last_time_ = interface.clock.time(std::uint64_t{word(at + 4)} << 32 | word(at + 8));
    add_frame(interface, {at + fixed, captured}, word(at + 16), cursor, frames);

    if (obsolete) {
      if (half(at + 2) != 0xffff) count_drops(interface, half(at + 2), info);
    } else if (fixed + pcapng::padded(captured) < body.size()) [[unlikely]] {
      for_each_option(body.subspan(fixed + pcapng::padded(captured)), [&](auto code, Bytes value) {
        if (code == pcapng::epb_dropcount) count_drops(interface, quad(value), info);
      });
    }
  }

  void add_frame(const SectionInterface& interface, Bytes bytes, std::uint32_t wire_length,
                 ParseCursor& cursor, std::vector<Frame>& frames) const {
    Frame& frame = frames.emplace_back();
    frame.data = bytes.data();
    frame.time = last_time_;
    frame.captured_length = bytes.size();
    frame.wire_length = std::max(wire_length, frame.captured_length);
    frame.number = ++cursor.number;
    frame.interface = interface.index;
    frame.link_type = interface.link_type;
  }

  void read_other_block(pcapng::Block type, Bytes body, ParseCursor& cursor,
                        std::vector<Frame>& frames, CaptureInfo& info) {
    switch (type) {
      case pcapng::Block::section:
        return read_section(body);
      case pcapng::Block::interface:
        return read_interface(body, cursor.number + 1, info);
      case pcapng::Block::name_resolution:
        return read_names(body, info);
      case pcapng::Block::statistics:
        return read_statistics(body, info);
      case pcapng::Block::simple_packet:
        return read_simple_packet(body, cursor, frames);
      // Wireshark lists these among the frames.
      case pcapng::Block::journal_entry:
      case pcapng::Block::sysdig_event:
      case pcapng::Block::sysdig_event2:
      case pcapng::Block::sysdig_event2_large:
      case pcapng::Block::custom:
      case pcapng::Block::custom_uncopied:
        ++cursor.number;
        return;
      default:
        return;
    }
  }

  void read_section(Bytes body) {
    require(body, 16);
    if (const unsigned major = half(&body[4]); major != 1) {
      throw ReadFault{fmt::format("pcapng version {}.{} is unknown", major, half(&body[6]))};
    }
    section_.clear();
  }

  void read_interface(Bytes body, FrameNumber next_frame, CaptureInfo& info) {
    constexpr std::size_t longest_name = 256;
    require(body, 8);
    CaptureInterface described{.link_type = stored_link_type(half(body.data())),
                               .snap_length = word(&body[4])};
    std::uint8_t resolution = 6;
    std::int64_t offset = 0;
    for_each_option(body.subspan(8), [&](auto code, Bytes value) {
      if (code == pcapng::if_name) {
        value = value.first(std::min(value.size(), longest_name));
        described.name =
            printable(std::string{value.begin(), std::find(value.begin(), value.end(), 0)});
      }
      if (code == pcapng::if_speed) described.speed = quad(value);
      if (code == pcapng::if_tsresol && value.size() == 1) resolution = value[0];
      if (code == pcapng::if_tsoffset) offset = static_cast<std::int64_t>(quad(value));
    });
    const TickClock clock{resolution, offset};
    described.time_resolution = clock.resolution();

    // Files joined with `cat` describe their interfaces again, and streams must carry on.
    const auto [known, is_new] = indexes_.try_emplace(
        {section_.size(), described.link_type, described.name}, info.interfaces.size());
    if (is_new && info.interfaces.size() == max_interfaces) {
      throw ReadFault{fmt::format("the file has more than the limit of {}",
                                  counted(max_interfaces, "interface")),
                      ReadProblem::Kind::limit};
    }
    if (is_new) info.interfaces.push_back(described);
    CaptureInterface& shared = info.interfaces[known->second];
    shared.time_resolution = std::max(shared.time_resolution, described.time_resolution);
    info.interface_ids.assign(section_.size(), next_frame, known->second);
    section_.push_back({clock, known->second, described.link_type, described.snap_length,
                        shared.dropped.value_or(0)});
  }

  /// The records are laid out as options are. Each has an address and then its names, of which the
  /// first is kept.
  void read_names(Bytes body, CaptureInfo& info) const {
    constexpr std::size_t longest_name = 255;
    for_each_option(body, [&](auto code, Bytes value) {
      const std::size_t size = code == pcapng::nrb_ipv4 ? 4 : code == pcapng::nrb_ipv6 ? 16 : 0;
      if (size == 0 || value.size() <= size || value[size] == 0 ||
          info.names.size() == most_recorded_names)
        return;
      RecordedName& record = info.names.emplace_back();
      record.address[10] = record.address[11] = 0xff;
      std::copy_n(value.begin(), size, record.address.end() - size);
      const Bytes text = value.subspan(size, std::min(value.size() - size, longest_name));
      record.name = printable(std::string{text.begin(), std::find(text.begin(), text.end(), 0)});
    });
  }

  void read_statistics(Bytes body, CaptureInfo& info) {
    require(body, 12);
    if (word(body.data()) >= section_.size()) return;
    SectionInterface& interface = section_[word(body.data())];
    std::optional<std::uint64_t> dropped;
    for_each_option(body.subspan(12), [&](auto code, Bytes value) {
      const bool counts_drops = code == pcapng::isb_ifdrop || code == pcapng::isb_osdrop;
      if (counts_drops && quad(value) != unknown_count) dropped = dropped.value_or(0) + quad(value);
    });
    if (!dropped) return;
    interface.dropped_in_statistics = *dropped;
    count_drops(interface, 0, info);
  }

  /// These have no timestamp, so they take that of the packet before.
  void read_simple_packet(Bytes body, ParseCursor& cursor, std::vector<Frame>& frames) {
    require(body, 4);
    const SectionInterface& interface = interface_at(0);
    const std::uint32_t wire = word(body.data());
    const std::uint32_t snap = interface.snap_length == 0 ? wire : interface.snap_length;
    const auto captured = std::min<std::size_t>({wire, snap, body.size() - 4});
    if (captured > max_record_length) refuse_length("record", captured, max_record_length);
    add_frame(interface, body.subspan(4, captured), wire, cursor, frames);
  }

  static void count_drops(SectionInterface& interface, std::uint64_t more, CaptureInfo& info) {
    if (more == unknown_count) return;
    interface.dropped_between_packets += more;
    info.interfaces[interface.index].dropped =
        interface.dropped_before_section +
        std::max(interface.dropped_between_packets, interface.dropped_in_statistics);
  }

  static constexpr std::uint64_t unknown_count = ~std::uint64_t{0};

  bool swapped_ = false;
  Nanos last_time_ = 0;
  std::vector<SectionInterface> section_;
  /// An interface's place in its section, link type and name, to its index in CaptureInfo.
  std::map<std::tuple<std::size_t, LinkType, std::string>, std::uint16_t> indexes_;
};

}  // namespace

std::unique_ptr<RecordParser> pcapng_parser(Bytes head) {
  if (head.size() < 4 || pcapng::Block{load_be32(head.data())} != pcapng::Block::section) {
    return nullptr;
  }
  return std::make_unique<PcapngParser>();
}

}  // namespace rdmascope
