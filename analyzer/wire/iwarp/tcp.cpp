#include "wire/iwarp/tcp.h"

#include <netinet/tcp.h>

namespace rdmascope {

Bytes TcpHeader::option(std::uint8_t kind) const {
  Bytes rest = bytes_.subspan(20);
  while (rest.size() >= 2 && rest[0] != TCPOPT_EOL) {
    if (rest[0] == TCPOPT_NOP) {
      rest = rest.subspan(1);
      continue;
    }
    const std::size_t length = rest[1];
    if (length < 2 || length > rest.size()) break;
    if (rest[0] == kind) return rest.subspan(2, length - 2);
    rest = rest.subspan(length);
  }
  return {};
}

std::optional<std::uint32_t> TcpHeader::clock() const {
  const Bytes value = option(TCPOPT_TIMESTAMP);
  if (value.size() != 8) return std::nullopt;
  return load_be32(value.data());
}

std::optional<SequenceRange> TcpHeader::received_twice() const {
  const Bytes blocks = option(TCPOPT_SACK);
  if (blocks.size() < 8) return std::nullopt;
  const auto at_most = [](std::uint32_t a, std::uint32_t b) {
    return static_cast<std::int32_t>(a - b) <= 0;
  };
  const SequenceRange first{load_be32(&blocks[0]), load_be32(&blocks[4])};
  const bool inside_second = blocks.size() >= 16 && at_most(load_be32(&blocks[8]), first.begin) &&
                             at_most(first.end, load_be32(&blocks[12]));
  if (inside_second || at_most(first.end, acknowledged())) return first;
  return std::nullopt;
}

}  // namespace rdmascope
