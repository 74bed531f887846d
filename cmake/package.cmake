# What is installed besides the program and the plugin, and the Debian package.
install(FILES README.md packaging/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES testdata/lab/captures/loss-storm.sender.pcap
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples RENAME storm.pcap)
install(FILES testdata/constructed/receiver-pauses-200ms.pcap.gz
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples RENAME pfc-storm.pcap.gz)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The rdmascope maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "Says what went wrong in a capture of RDMA traffic, on what evidence, and what to\nchange. Includes a Wireshark plugin and profile.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "tshark | wireshark")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, tcpdump")
include(CPack)
