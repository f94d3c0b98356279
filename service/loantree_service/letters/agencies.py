"""The federal agencies of Regulation B, Appendix A, as amended in 2023.

Agencies move. A lender overrides an entry by giving a name and address in place of the key.
"""

from loantree.policy.lender import Agency, AgencyKey

AGENCIES: dict[AgencyKey, Agency] = {
    "cfpb": Agency(
        "Bureau of Consumer Financial Protection", ("1700 G Street NW", "Washington, DC 20552")
    ),
    "occ": Agency(
        "Office of the Comptroller of the Currency",
        ("Customer Assistance Group", "P.O. Box 53570", "Houston, TX 77052"),
    ),
    "federal_reserve": Agency(
        "Federal Reserve Consumer Help Center", ("P.O. Box 1200", "Minneapolis, MN 55480")
    ),
    "fdic": Agency(
        "Division of Depositor and Consumer Protection",
        (
            "National Center for Consumer and Depositor Assistance",
            "Federal Deposit Insurance Corporation",
            "1100 Walnut Street, Box #11",
            "Kansas City, MO 64106",
        ),
    ),
    "ncua": Agency(
        "National Credit Union Administration",
        ("Office of Consumer Financial Protection", "1775 Duke Street", "Alexandria, VA 22314"),
    ),
    "fca": Agency(
        "Farm Credit Administration", ("1501 Farm Credit Drive", "McLean, VA 22102-5090")
    ),
    "ftc": Agency(
        "Federal Trade Commission",
        ("Consumer Response Center", "600 Pennsylvania Avenue NW", "Washington, DC 20580"),
    ),
}
