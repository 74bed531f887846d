// A bare ERF file, as DAG cards write it. Frames keep their ERF headers, as they do inside pcap.
#include <algorithm>
#include <cstdlib>

#include "capture/byte_stream.h"
#include "capture/erf.h"
#include "capture/record_parser.h"

namespace rdmascope {
namespace {

constexpr std::uint8_t erf_type_metadata = 27;
constexpr std::uint8_t erf_type_padding = 48;

bool is_erf_header(const std::uint8_t* record) {
  const std::uint8_t type = erf_record::type(record);
  return erf_record::length(record) >= erf_record::header_size &&
         ((type >= 1 && type <= 29) || type == erf_type_padding);
}

class ErfParser final : public RecordParser {
 public:
  void parse(ParseCursor& cursor, std::vector<Frame>& frames, CaptureInfo& info) override {
    // A card's ports usually carry the two directions of one link, so they are one interface.
    if (info.interfaces.empty()) {
      info.interfaces.push_back({.link_type = LinkType::erf, .time_resolution = 1});
    }
    while (cursor.left() >= erf_record::header_size) {
      const std::uint8_t* record = cursor.at;
      if (!is_erf_header(record)) throw ReadFault{"the file is corrupt: this is no ERF record"};
      const std::uint32_t length = erf_record::length(record);
      if (cursor.left() < length) return;
      cursor.at += length;
      if (erf_record::type(record) == erf_type_padding) continue;
      const std::uint32_t wire =
          erf_record::frame_offset({record, length}) + erf_record::wire_length(record);
      frames.push_back({.data = record,
                        .time = erf_record::time(record),
                        .captured_length = std::min(length, wire),
                        .wire_length = wire,
                        .number = ++cursor.number,
                        .link_type = LinkType::erf});
    }
  }
};

}  // namespace

std::unique_ptr<RecordParser> erf_parser(Bytes head) {
  constexpr Nanos week = second * 3600 * 24 * 7;
  int whole_records = 0;
  bool carries_our_links = false;
  Nanos last_time = -1;
  std::size_t offset = 0;
  while (offset + erf_record::header_size <= head.size()) {
    const std::uint8_t* record = &head[offset];
    if (!is_erf_header(record)) return nullptr;
    offset += erf_record::length(record);
    const std::uint8_t type = erf_record::type(record);
    if (type == erf_type_padding) continue;
    if (last_time >= 0 && std::abs(erf_record::time(record) - last_time) > week) return nullptr;
    last_time = erf_record::time(record);
    carries_our_links |= erf_record::is_ethernet(record) || type == erf_record::type_infiniband ||
                         type == erf_type_metadata;
    whole_records += offset <= head.size() ? 1 : 0;
  }
  const bool convincing = whole_records >= 2 || (whole_records == 1 && offset == head.size());
  return convincing && carries_our_links ? std::make_unique<ErfParser>() : nullptr;
}

}  // namespace rdmascope
