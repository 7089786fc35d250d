# Each GPU's MIG mode, and its index with its instances. Only a loaded driver is asked.
if [ -e /proc/driver/nvidia/version ]; then
    modes=$(bounded 20 nvidia-smi --query-gpu=mig.mode.current,mig.mode.pending --format=csv,noheader | grep ', ')
    printf '%s\n' "$modes" | found mig-mode
    case $modes in *Enabled*)
        bounded 20 nvidia-smi -L |
            awk '$1 == "GPU" { printf "%s%s", end, $2; end = "\n" } $1 == "MIG" { printf " %s", $2 } END { printf "%s", end }' |
            found mig-instances
        ;;
    esac
fi
