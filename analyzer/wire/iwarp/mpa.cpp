#include "wire/iwarp/mpa.h"

#include <isa-l/crc.h>

#include <algorithm>
#include <cstring>

namespace rdmascope::mpa {

bool may_be_startup(Bytes bytes) {
  const std::size_t size = std::min<std::size_t>(bytes.size(), key_size);
  return size != 0 && (std::memcmp(bytes.data(), "MPA ID Req Frame", size) == 0 ||
                       std::memcmp(bytes.data(), "MPA ID Rep Frame", size) == 0);
}

Startup read_startup(Bytes frame) {
  const std::uint8_t* header = frame.data();
  Startup startup;
  startup.reply = header[9] == 'p';
  startup.wants_markers = read<wants_markers>(header);
  startup.wants_crc = read<wants_crc>(header);
  startup.rejected = startup.reply && read<rejected>(header);
  startup.revision = read<revision>(header);
  startup.enhanced = startup.revision >= 2 && read<enhanced>(header);
  startup.private_length = read<private_length>(header);
  if (startup.enhanced && startup.private_length >= negotiation_layout.size &&
      frame.size() >= startup_size + negotiation_layout.size) {
    const std::uint8_t* words = header + startup_size;
    const int signals = (read<ready_by_send>(words) ? by_send : 0) |
                        (read<ready_by_write>(words) ? by_write : 0) |
                        (read<ready_by_read>(words) ? by_read : 0);
    startup.negotiation = {read<peer_to_peer>(words), static_cast<std::uint8_t>(signals),
                           read<ird>(words), read<ord>(words)};
  }
  return startup;
}

void Crc::add(Bytes bytes) {
  if (bytes.empty()) return;
  // ISA-L only reads the buffer.
  state_ =
      crc32_iscsi(const_cast<std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size()), state_);
}

}  // namespace rdmascope::mpa
