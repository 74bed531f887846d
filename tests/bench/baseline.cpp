// The yardstick: libpcap reading a file and doing nothing with it.
#include <pcap/pcap.h>

#include <array>
#include <cstdio>

int main(int argc, char** argv) {
  std::array<char, PCAP_ERRBUF_SIZE> error{"usage: bench_baseline CAPTURE"};
  pcap_t* capture = argc == 2 ? pcap_open_offline(argv[1], error.data()) : nullptr;
  if (capture == nullptr) {
    std::fprintf(stderr, "%s\n", error.data());
    return 2;
  }
  pcap_pkthdr* header = nullptr;
  const u_char* bytes = nullptr;
  unsigned long frames = 0;
  while (pcap_next_ex(capture, &header, &bytes) == 1) ++frames;
  pcap_close(capture);
  std::printf("%lu\n", frames);
  return 0;
}
