#include "capture/pcapng_writer.h"

#include <algorithm>

#include "capture/erf.h"
#include "version.h"

namespace rdmascope {
namespace {

/// Coarse times stay marked as coarse, since the analysis trusts them less.
Nanos written_tick(const CaptureInterface& interface) {
  return interface.time_resolution == microsecond ? microsecond : 1;
}

}  // namespace

template <typename T>
void PcapngWriter::put(T value) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(&value);
  body_.insert(body_.end(), bytes, bytes + sizeof value);
}

PcapngWriter::PcapngWriter(std::ostream& out, std::string_view file_comment, Numbers numbers)
    : out_{out}, numbers_{numbers} {
  put(pcapng::byte_order_magic);
  put<std::uint16_t>(1);
  put<std::uint16_t>(0);
  put<std::int64_t>(-1);  // The section's length is not stated.
  if (!file_comment.empty()) put_option(pcapng::opt_comment, file_comment);
  put_option(pcapng::shb_userappl, std::string{"rdmascope "} + version);
  finish_block(pcapng::Block::section);
}

void PcapngWriter::write(const Frame& frame, const CaptureInfo& info,
                         std::span<const std::string> comments) {
  describe_interfaces(info);
  const bool wrap = frame.link_type == LinkType::infiniband;
  const std::size_t added = wrap ? erf_record::header_size : 0;
  const std::size_t captured =
      wrap ? std::min<std::size_t>(frame.captured_length, UINT16_MAX - added)
           : frame.captured_length;
  last_time_ = frame.time;
  put<std::uint32_t>(frame.interface);
  put_time(frame.time, info.interfaces[frame.interface]);
  put<std::uint32_t>(added + captured);
  put<std::uint32_t>(std::min<std::size_t>(added + frame.wire_length, UINT32_MAX));
  if (wrap) put_erf_header(frame, captured);
  put_padded(frame.bytes().first(captured));
  for (const std::string& comment : comments) put_option(pcapng::opt_comment, comment);
  if (numbers_ == Numbers::original) put_option(pcapng::epb_packetid, std::uint64_t{frame.number});
  finish_block(pcapng::Block::enhanced_packet);
}

void PcapngWriter::write_name(const RecordedName& record) {
  constexpr std::uint8_t ipv4_prefix[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  const bool ipv4 =
      std::equal(std::begin(ipv4_prefix), std::end(ipv4_prefix), record.address.begin());
  std::string value(record.address.begin() + (ipv4 ? sizeof ipv4_prefix : 0), record.address.end());
  value += record.name + '\0';
  // A record is laid out as an option is, and so is the end of the list.
  put_option(ipv4 ? pcapng::nrb_ipv4 : pcapng::nrb_ipv6, value);
  finish_block(pcapng::Block::name_resolution);
}

void PcapngWriter::write_drop_counts(const CaptureInfo& info) {
  describe_interfaces(info);
  for (std::uint32_t i = 0; i < info.interfaces.size(); ++i) {
    const auto& dropped = info.interfaces[i].dropped;
    if (!dropped) continue;
    put(i);
    put_time(last_time_, info.interfaces[i]);
    put_option(pcapng::isb_ifdrop, *dropped);
    finish_block(pcapng::Block::statistics);
  }
}

void PcapngWriter::describe_interfaces(const CaptureInfo& info) {
  for (; interfaces_described_ < info.interfaces.size(); ++interfaces_described_) {
    const CaptureInterface& interface = info.interfaces[interfaces_described_];
    const bool wrap = interface.link_type == LinkType::infiniband;
    put(wrap ? LinkType::erf : interface.link_type);
    put<std::uint16_t>(0);
    put<std::uint32_t>(wrap ? 0 : interface.snap_length);
    if (!interface.name.empty()) put_option(pcapng::if_name, interface.name);
    if (interface.speed != 0) put_option(pcapng::if_speed, interface.speed);
    const std::uint8_t decimals[] = {written_tick(interface) == 1 ? std::uint8_t{9}
                                                                  : std::uint8_t{6}};
    put_option(pcapng::if_tsresol, decimals);
    finish_block(pcapng::Block::interface);
  }
}

void PcapngWriter::put_erf_header(const Frame& frame, std::size_t captured) {
  const auto put_be16 = [this](std::size_t value) {
    put(__builtin_bswap16(std::min<std::size_t>(value, UINT16_MAX)));
  };
  put<std::uint32_t>(((frame.time % second << 32) + second / 2) / second);
  put<std::uint32_t>(frame.time / second);
  put(erf_record::type_infiniband);
  put(erf_record::flag_varying_length);
  put_be16(erf_record::header_size + captured);
  put_be16(0);
  put_be16(frame.wire_length);
}

void PcapngWriter::put_padded(Bytes bytes) {
  body_.insert(body_.end(), bytes.begin(), bytes.end());
  body_.resize(pcapng::padded(body_.size()));
}

void PcapngWriter::put_option(std::uint16_t code, Bytes value) {
  has_options_ = true;
  put(code);
  put<std::uint16_t>(value.size());
  put_padded(value);
}

void PcapngWriter::put_option(std::uint16_t code, std::string_view text) {
  put_option(code, pcapng::option_text(text));
}

void PcapngWriter::put_option(std::uint16_t code, std::uint64_t number) {
  put_option(code, Bytes{reinterpret_cast<const std::uint8_t*>(&number), sizeof number});
}

void PcapngWriter::put_time(Nanos time, const CaptureInterface& interface) {
  const Nanos ticks = time / written_tick(interface);
  put<std::uint32_t>(ticks >> 32);
  put<std::uint32_t>(ticks);
}

void PcapngWriter::finish_block(pcapng::Block type) {
  if (has_options_) put<std::uint32_t>(pcapng::opt_end);
  const std::uint32_t length = body_.size() + pcapng::block_overhead;
  const std::uint32_t head[] = {static_cast<std::uint32_t>(type), length};
  put(length);
  out_.write(reinterpret_cast<const char*>(head), sizeof head);
  out_.write(reinterpret_cast<const char*>(body_.data()),
             static_cast<std::streamsize>(body_.size()));
  body_.clear();
  has_options_ = false;
}

}  // namespace rdmascope
