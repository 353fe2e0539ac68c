<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS passes messages between processes through 512 kB of shared memory, so most of a 5.5 MB frame is overwritten
  before it is read. This makes it 64 MB. The sender owns that memory: name this file in FASTRTPS_DEFAULT_PROFILES_FILE
  for the camera's driver, and for the node if you take its clouds.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
