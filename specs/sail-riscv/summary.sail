// A summary covers the runs of one given instruction that do not trap, on virtual addresses.

function allow_misaligned(regions : list(PMA_Region)) -> bool = match regions {
  first :: others => is_none(first.attributes.misaligned_exceptions.load_store) & allow_misaligned(others),
  [||] => true,
}

let misaligned_is_plain : bool = is_none(plat_misaligned_access.load_store) & allow_misaligned(pma_regions)

function allow_zeroing(regions : list(PMA_Region)) -> bool = match regions {
  first :: others => (first.attributes.mem_type != MainMemory | first.attributes.supports_cbo_zero) & allow_zeroing(others),
  [||] => true,
}

let zeroing_is_plain : bool = allow_zeroing(pma_regions)

function summary_fetch() -> FetchResult = {
  let word = host_instruction();
  if isRVC(word[15..0]) then F_RVC(word[15..0]) else F_Base(word)
}

function summary_trap(_ : sync_exception) -> ExecutionResult = host_give_up()

function is_unpaged(access : access_type) -> bool =
  translationMode(effectivePrivilege(access, mstatus, cur_privilege)) == Bare

// A reservation is of a physical address, and a prefetch may walk the page table.
function summary_translate(Virtaddr(address) : virtaddr, access : access_type) -> TR_Result(physaddr, ExceptionType) = {
  let is_plain : bool = match access {
    Load(Data) => true,
    Store(Data) => true,
    CacheAccess(CB_zero()) => zeroing_is_plain,
    Atomic(_, _, _, Data, Data) => true,
    LoadReserved(_) => is_unpaged(access),
    StoreConditional(_) => is_unpaged(access),
    CacheAccess(CB_prefetch(_)) => is_unpaged(access),
    _ => false,
  };
  if is_plain then Ok(Physaddr(zero_extend(address)), PBMT_PMA, init_ext_ptw) else host_give_up()
}

function summary_split forall 'n 'size. (_ : bits('n), size : int('size)) -> (int, int) = (size, 0)

function summary_check forall 'n, 'n > 0.
  (_ : access_type, _ : page_based_mem_type, _ : Privilege, _ : physaddr, _ : int('n), _ : bool) -> result(Phys_Mem_Access_Info, ExceptionType) =
  Ok(struct { splittable = CannotSplit, granule_size_exp = 0 })

function need_alignment(address : physaddr, size : nat1, exclusive : bool) -> unit =
  if (exclusive | not(misaligned_is_plain)) & not(is_aligned_addr(address, size)) then host_give_up()

function summary_read forall 'n, 'n > 0.
  (access : access_type, _ : page_based_mem_type, address : physaddr, size : int('n), _ : bool, _ : bool, exclusive : bool)
  -> MemoryOpResult(bits(8 * 'n)) = {
  need_alignment(address, size, exclusive);
  let (kind, aq, rl) = host_terms(access);
  Ok(host_read(kind, host_address(address), size, aq, rl))
}

function summary_prepare_write forall 'n, 'n > 0.
  (address : physaddr, size : int('n), _ : access_type, _ : page_based_mem_type, _ : bool, _ : bool, exclusive : bool)
  -> MemoryOpResult(unit) = Ok(need_alignment(address, size, exclusive))

function summary_write forall 'n, 'n > 0.
  (address : physaddr, size : int('n), value : bits(8 * 'n), access : access_type, _ : page_based_mem_type, _ : bool, _ : bool, _ : bool)
  -> MemoryOpResult(bool) = Ok(store_to_host(host_terms(access), host_address(address), size, value))
