found machine-model </sys/class/dmi/id/product_name
