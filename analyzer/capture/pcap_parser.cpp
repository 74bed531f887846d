// The pcap format (draft-ietf-opsawg-pcap).
//   file:   magic 4, version 2+2, unused 8, snap length 4, FCS bits and link type 4
//   record: seconds 4, fraction 4, captured length 4, wire length 4, the frame
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "capture/byte_stream.h"
#include "capture/input_limits.h"
#include "capture/record_parser.h"

namespace rdmascope {
namespace {

struct PcapDialect {
  std::uint32_t magic;
  Nanos resolution;
  std::size_t record_header_size;
};

constexpr PcapDialect pcap_dialects[] = {
    {0xa1b2c3d4, microsecond, 16},
    {0xa1b23c4d, 1, 16},
    // Kuznetzov's patched tcpdump, and FRITZ!Box routers: an interface and a packet type follow.
    {0xa1b2cd34, microsecond, 24},
};

template <bool swapped>
class PcapParser final : public RecordParser {
 public:
  explicit PcapParser(const PcapDialect& dialect) : dialect_{dialect} {}

  [[gnu::flatten]] void parse(ParseCursor& cursor, std::vector<Frame>& frames,
                              CaptureInfo& info) override {
    if (info.interfaces.empty()) {
      if (cursor.left() < file_header_size) return;
      info.interfaces.push_back(read_file_header(cursor.at));
      cursor.at += file_header_size;
      dialect_.record_header_size = likely_header_size(cursor);
    }
    const LinkType link_type = info.interfaces[0].link_type;
    const PcapDialect dialect = dialect_;
    const std::uint8_t* const end = cursor.end;
    const auto left_after = [&](const std::uint8_t* at) {
      return static_cast<std::size_t>(end - at);
    };
    // Each record's place depends on the one before, so it stays in a register.
    for (const std::uint8_t* record = cursor.at;
         left_after(record) >= dialect.record_header_size;) {
      std::uint32_t captured = word(record + 8);
      std::uint32_t wire = word(record + 12);
      // One test finds all that is unusual: nothing captured, too much, or more than was sent.
      if (captured - 1 >= std::min(wire, max_record_length) || lengths_reversed_) [[unlikely]] {
        check_lengths(record, captured, wire);
      }
      const std::uint8_t* data = record + dialect.record_header_size;
      if (left_after(data) < captured) return;
      const Nanos time = word(record) * second + word(record + 4) * dialect.resolution;
      cursor.at = record = data + captured;
      Frame& frame = frames.emplace_back();
      frame.data = data;
      frame.time = time;
      frame.captured_length = captured;
      frame.wire_length = wire;
      frame.number = ++cursor.number;
      frame.link_type = link_type;
    }
  }

 private:
  static constexpr std::size_t file_header_size = 24;

  static std::uint32_t word(const std::uint8_t* bytes) {
    return load_ordered<std::uint32_t>(bytes, swapped);
  }

  /// How many of the first few records follow one another soundly, given this size of header.
  int sound_records(const ParseCursor& cursor, std::size_t header_size) const {
    constexpr int enough = 8;
    int count = 0;
    for (std::size_t at = 0; count < enough && at + header_size <= cursor.left(); ++count) {
      const std::uint8_t* record = cursor.at + at;
      const std::uint32_t captured = word(record + 8);
      const std::uint32_t wire = word(record + 12);
      if (captured == 0 || captured > wire || wire > max_record_length ||
          word(record + 4) * dialect_.resolution >= second)
        break;
      at += header_size + captured;
    }
    return count;
  }

  /// For a file of too few records to go by: they end where it does, and the first holds IP. A pipe
  /// may pause anywhere, so the end alone would not do.
  bool fits_short_file(const ParseCursor& cursor, std::size_t header_size) const {
    constexpr std::size_t ethertype_at = 12;
    std::size_t at = 0;
    for (int left = sound_records(cursor, header_size); left > 0; --left)
      at += header_size + word(cursor.at + at + 8);
    if (at != cursor.left() || at < header_size + ethertype_at + 4) return false;
    const std::uint8_t* type = cursor.at + header_size + ethertype_at;
    // A VLAN tag moves the EtherType by as much as a longer header does.
    if (load_be16(type - 4) == 0x8100) return false;
    const std::uint32_t start = load_be32(type);
    return start >> 8 == 0x080045 || start >> 12 == 0x86dd6;
  }

  /// Nokia's, Red Hat 6.1's and SuSE 6.3's tcpdump added 4 or 8 bytes to a record's header, and
  /// kept the magic number.
  std::size_t likely_header_size(const ParseCursor& cursor) const {
    const std::size_t usual = dialect_.record_header_size;
    const int as_usual = sound_records(cursor, usual);
    for (const std::size_t size : {usual + 4, usual + 8}) {
      if (as_usual > 2) break;
      if (sound_records(cursor, size) > 2 || fits_short_file(cursor, size)) return size;
    }
    return usual;
  }

  CaptureInterface read_file_header(const std::uint8_t* header) {
    const auto major = load_ordered<std::uint16_t>(header + 4, swapped);
    const auto minor = load_ordered<std::uint16_t>(header + 6, swapped);
    if (major != 2) throw ReadFault{fmt::format("pcap version {}.{} is unknown", major, minor)};
    // The two lengths changed places during version 2.3.
    lengths_reversed_ = minor < 3;
    lengths_in_either_order_ = minor == 3;
    return {.link_type = stored_link_type(word(header + 20) & 0xffff),
            .snap_length = word(header + 16),
            .time_resolution = dialect_.resolution};
  }

  void check_lengths(const std::uint8_t* record, std::uint32_t& captured,
                     std::uint32_t& wire) const {
    if (lengths_reversed_ || (lengths_in_either_order_ && captured > wire)) {
      std::swap(captured, wire);
    }
    if (captured > max_record_length) refuse_length("record", captured, max_record_length);
    if ((word(record) | word(record + 4) | captured | wire) == 0) {
      throw ReadFault{"the file is corrupt: zeros stand where a record should start"};
    }
    wire = std::max(wire, captured);
  }

  PcapDialect dialect_;
  bool lengths_reversed_ = false;
  bool lengths_in_either_order_ = false;
};

}  // namespace

std::unique_ptr<RecordParser> pcap_parser(Bytes head) {
  if (head.size() < 4) return nullptr;
  for (const PcapDialect& dialect : pcap_dialects) {
    if (load_le<std::uint32_t>(head.data()) == dialect.magic) {
      return std::make_unique<PcapParser<false>>(dialect);
    }
    if (load_be32(head.data()) == dialect.magic) return std::make_unique<PcapParser<true>>(dialect);
  }
  return nullptr;
}

}  // namespace rdmascope
