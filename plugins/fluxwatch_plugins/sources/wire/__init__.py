"""From bytes to blocks: the decoding that the serial, mqtt and modbus sources share."""
