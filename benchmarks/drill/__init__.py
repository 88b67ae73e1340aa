"""The fault drill: evaluations that are interrupted at random must end as unbroken ones do."""
